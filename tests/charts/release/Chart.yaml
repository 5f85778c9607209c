apiVersion: v2
name: release
description: The release's number, CRDs, an object that is rendered twice, and objects that are kept
version: 1.0.0
