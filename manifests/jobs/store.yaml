# Runs `standby store` beside the wrappers of the release `standby`. docs/kubernetes.md has the steps.
apiVersion: batch/v1
kind: Job
metadata:
  name: standby-store
spec:
  backoffLimit: 0
  template:
    metadata:
      # The authority's NetworkPolicy admits these.
      labels:
        app.kubernetes.io/name: standby
        app.kubernetes.io/instance: standby
        app.kubernetes.io/component: maintenance
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      # A ReadWriteOnce volume can be mounted only where it is already.
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/instance: standby, app.kubernetes.io/component: wrapper}
      containers:
        - name: store
          image: IMAGE
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args: [store, --dir=/keys, --store=/store, --authority=AUTHORITY, ACTION]
          volumeMounts:
            - {name: trust, mountPath: /keys/trust, readOnly: true}
            # The Secret has an operator's key or the owner's, whichever the action needs.
            - {name: key, mountPath: /keys/operator, readOnly: true}
            - {name: key, mountPath: /keys/owner, readOnly: true}
            - {name: store, mountPath: /store}
            - {name: backup, mountPath: /backup}
      volumes:
        - name: trust
          secret:
            secretName: standby-keys
            items: [{key: authority.pem, path: authority.pem}]
        - name: key
          secret: {secretName: standby-maintenance, defaultMode: 0440}
        - name: store
          persistentVolumeClaim: {claimName: standby-store}
        - name: backup
          persistentVolumeClaim: {claimName: standby-backup}
