# Moves the state of the authority in the release `standby` to etcd. docs/kubernetes.md has the steps.
apiVersion: batch/v1
kind: Job
metadata:
  name: standby-move-to-etcd
spec:
  backoffLimit: 0
  template:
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
                matchLabels: {app.kubernetes.io/instance: standby, app.kubernetes.io/component: authority}
      containers:
        - name: move-to-etcd
          image: IMAGE
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args:
            - authority
            - --move-to-etcd
            - --dir=/authority
            - --state=/state/state.db
            - --etcd=ENDPOINTS
            - --etcd-prefix=/standby
            - --etcd-ca=/etcd/ca.crt
            - --etcd-cert=/etcd/tls.crt
            - --etcd-key=/etcd/tls.key
          volumeMounts:
            - {name: authority, mountPath: /authority, readOnly: true}
            - {name: etcd, mountPath: /etcd, readOnly: true}
            - {name: state, mountPath: /state}
      volumes:
        - name: authority
          secret: {secretName: standby-authority, defaultMode: 0440}
        - name: etcd
          secret: {secretName: standby-etcd, defaultMode: 0440}
        - name: state
          persistentVolumeClaim: {claimName: standby-authority}
