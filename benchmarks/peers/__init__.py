"""The contenders. Each trains on a `Task`, and can take over widthlab's weights to prove it."""

PEERS = {
    "don": {"DeepXDE": "peers.deepxde_don:Peer", "JAX": "peers.jax_loop:Peer"},
    "fno": {"neuraloperator": "peers.neuralop_fno:Peer", "JAX": "peers.jax_loop:Peer"},
    "own": {"a torch loop": "peers.torch_loop:Peer"},
}
ON_A_GPU = {"fno": {"neuraloperator, mixed": "peers.neuralop_fno:Mixed"}}
