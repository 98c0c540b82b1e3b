apiVersion: v2
name: catalogsync
description: Keeps operator catalogs in step with registries, and serves them to OLM
type: application
version: 1.0.0
