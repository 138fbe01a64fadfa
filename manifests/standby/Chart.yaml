apiVersion: v2
name: standby
description: A process, an enclave and an encrypted database for each user, from a pool that waits ready
type: application
version: 0.1.0
appVersion: 0.1.0
# For the preStop sleep, and the scaler's admission policy.
kubeVersion: ">=1.30.0-0"
