apiVersion: v2
name: sayso
description: The approval control plane for AI agents
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
