# Where store.yaml keeps backups. Each is about as large as the store.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: standby-backup
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
