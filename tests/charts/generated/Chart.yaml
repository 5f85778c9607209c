apiVersion: v2
name: generated
description: Passwords and certificates, with and without lookup
version: 1.0.0
