# Process 1 of the node, in new namespaces of every kind. running.py gives it the variables in lower case,
# and image archives as arguments. Each program logs to a file in $folder, which is /run/node here.
set -euo pipefail
[ $$ = 1 ] || { echo "this changes mounts and the network: only running.py may start it" >&2; exit 1; }
ADDRESS=10.200.0.1
SERVICES=10.96.0.0/16

private_files() {
    mount -t overlay -o "lowerdir=$tools:/usr" overlay /usr
    mount -t tmpfs tmpfs /run
    mkdir /run/node
    mount --bind "$folder" /run/node
    # The kubelet, containerd and the network plugins have fixed paths here.
    mount -t tmpfs tmpfs /var/lib
    mount -t tmpfs tmpfs /var/log
    mount -t sysfs sysfs /sys
    mount -t tmpfs tmpfs /sys/fs/cgroup
    for hierarchy in $hierarchies; do
        mkdir "/sys/fs/cgroup/${hierarchy#name=}"
        mount -t cgroup -o "$hierarchy" cgroup "/sys/fs/cgroup/${hierarchy#name=}"
    done
    # The kubelet insists on these settings, which are the whole machine's. It gets plain files instead.
    for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
        file=$(mktemp -p /run)
        echo "${setting#*=}" > "$file"
        mount --bind "$file" "/proc/sys/${setting%=*}"
    done
    mount --make-rshared /
}

# One bridge, with no link to the machine and no default route. Both settings belong to this namespace.
private_network() {
    hostname node
    ip link set lo up
    ip link add cni0 address 02:00:00:00:00:01 type bridge
    ip address add $ADDRESS/24 dev cni0
    ip link set cni0 up
    ip route add $SERVICES dev cni0
    echo 1 > /proc/sys/net/ipv4/ip_forward
    echo 1 > /proc/sys/net/bridge/bridge-nf-call-iptables
}

declare -A started
start() {
    "$@" > "$1.log" 2>&1 &
    started[$1]=$!
}

# Repeats a command until it succeeds, and gives up when a program has exited.
await() {
    echo "waiting for: $*"
    until "$@" > await.log 2>&1; do
        for program in "${!started[@]}"; do
            kill -0 "${started[$program]}" 2> /dev/null || { echo "$program exited:"; tail "$program.log"; exit 1; }
        done
        sleep 0.5
    done
}

private_files
private_network
cd /run/node
# Collecting garbage less often halves the processor time of a start.
export PATH=$kubernetes:$dns:/usr/bin:/usr/sbin KUBECONFIG=$PWD/super-admin.conf KUBECACHEDIR=/run/kubectl GOGC=300

start containerd --config config/containerd.toml
kubeadm init phase certs all --config config/kubeadm.yaml
kubeadm init phase kubeconfig all --config config/kubeadm.yaml --kubeconfig-dir .
start etcd --data-dir /var/lib/etcd --unsafe-no-fsync
start kube-apiserver --etcd-servers http://127.0.0.1:2379 \
    --advertise-address $ADDRESS --service-cluster-ip-range $SERVICES \
    --tls-cert-file pki/apiserver.crt --tls-private-key-file pki/apiserver.key \
    --client-ca-file pki/ca.crt --authorization-mode Node,RBAC \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file pki/sa.pub --service-account-signing-key-file pki/sa.key \
    --kubelet-client-certificate pki/apiserver-kubelet-client.crt \
    --kubelet-client-key pki/apiserver-kubelet-client.key --kubelet-preferred-address-types InternalIP

await ctr version
for archive; do ctr --namespace k8s.io images import "$archive"; done

await kubectl get --raw /readyz
kubectl create clusterrolebinding logs-and-exec --clusterrole system:kubelet-api-admin --user kube-apiserver-kubelet-client
start kube-controller-manager --kubeconfig controller-manager.conf --use-service-account-credentials \
    --root-ca-file pki/ca.crt --service-account-private-key-file pki/sa.key --leader-elect=false --secure-port 0 \
    --flex-volume-plugin-dir /var/lib/volume-plugins --kube-api-qps 200 --kube-api-burst 400
start kube-scheduler --kubeconfig scheduler.conf --leader-elect=false --secure-port 0
start kubelet --config config/kubelet.yaml --kubeconfig kubelet.conf --node-ip $ADDRESS
start coredns -conf config/Corefile
await kubectl wait node/node --for condition=Ready --timeout 5s
start kube-proxy --config config/kube-proxy.yaml
await kubectl get serviceaccount default
await nft list table ip kube-proxy
touch ready
wait
