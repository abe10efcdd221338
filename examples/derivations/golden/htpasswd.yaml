apiVersion: v1
kind: Secret
metadata:
  name: basic-auth
  namespace: default
type: Opaque
stringData:
  admin.password: $2a$10$.I3LowTyv.J1RR.68.wHl.Ynkz4f2JN3AhSHmINXqhe2pQBDBZvCq
  auth: |
    admin:$2y$10$eF6j7/X0vwE8S2zjn9OQCOkZ1Yl4zEOOdQ4Mg/HRypqzheB.4nLf6
    guest:$2y$10$mzZJmotc3a1luu3vBgY49OMgBMySZFKavxUhP.uVFh5ZMQOQ0BzOq
