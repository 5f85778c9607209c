apiVersion: v2
name: failing-hook
description: A pre-upgrade hook that fails, until the next version mends it
version: 1.0.0
