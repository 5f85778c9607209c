host: new.example.com
relay: true
flags: {k0: new}
