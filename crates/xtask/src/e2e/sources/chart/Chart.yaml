apiVersion: v2
name: chart
version: 1.0.0
