host: old.example.com
relay: false
flags: {k0: old, k1: b, k2: c, k3: d, k4: e, k5: f}
