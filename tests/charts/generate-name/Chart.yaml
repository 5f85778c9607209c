apiVersion: v2
name: generate-name
description: A hook with generateName
version: 1.0.0
