# The hashes that release 8c61ded computes for these specs, as the Component team/shop. Never change
# a hash: clusters hold such hashes. A new hashed field gets a new case. A new policy field goes into
# the case "every field", whose hashes must stay as they are.
secrets:
  values: {metadata: {}, stringData: {values.yaml: "auth: {password: hunter2}"}}
  variables: {metadata: {}, stringData: {TOKEN: "s3cret\n", ca.crt: skipped}}
  cosign: {metadata: {}, stringData: {a.pub: first, b.pub: second, cosign.key: private}}
  root: {metadata: {}, stringData: {trusted_root.json: "{}"}}
  # The key whose 32 bytes are all 0x42. It protects nothing.
  age: {metadata: {}, stringData: {a.agekey: AGE-SECRET-KEY-1GFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPQ4EGAEX}}
configMaps:
  encrypted: {metadata: {}, data: {values.yaml: "sops: {mac: 'ENC[AES256_GCM,data:a]'}"}}
  values: {metadata: {}, data: {prod.yaml: "replicas: 3"}}
  variables: {metadata: {}, data: {REGION: eu}}
  extra: {metadata: {}, data: {manifests: "kind: ConfigMap\n"}}
cases:
- name: inline
  spec: {source: {inline: "kind: ConfigMap"}}
  hashes:
    sourceId: inline-9294259cc7da63171889c47581727e31
    spec: sha256:7ad352df6550b8b047c29c38623d02b61cd8fc8cb238924f68214006acfd34ed
    inputs: sha256:5aaaebc1d5e6ee0e6b98db51e507b9f90eab3f81185b059c912c4bcfe6a4938f
    revision: sha256:2c5b87755929a488ef98aaf3ff424c472812f6b4ca8a348a97c5d39e4090ca29
- name: config map
  spec: {source: {configMap: {name: a}}}
  hashes:
    sourceId: configmap-7ab9ab47c4d78ffe9c253f57618211e1
    spec: sha256:981dc2d9c7906c2ebddffcec5699c76d23fd38bab0e64ef2d1ccdee0bc8c182f
    inputs: sha256:3f1d6a4e3c381dc91368a0b4b7bb330188b06700eb404b5c22b189b00f78b935
    revision: sha256:d57db554058821b56f7645347d0b698d35c693b0fb951fa17f5c3f8796dc84c3
- name: config map with a key
  spec: {source: {configMap: {name: a, namespace: other, key: a.yaml}}}
  hashes:
    sourceId: configmap-eddc103d00c9e6a16b8c81c63dbcef27
    spec: sha256:7ecec7e58b3ebdcf9d2544fb15ee63d36558aa60578f377de011f66c7ee8fcb2
    inputs: sha256:d9e58a457d51261c654aabdf57071efb414b2166e3b75f1085d95ae798b6c315
    revision: sha256:d2a36d07969913c7b844f25e2bc4beee7031669d2b02336d238ac53e43cc4acb
- name: http
  spec: {source: {http: {url: "https://example.com/a.yaml"}}}
  hashes:
    sourceId: http-a772da151d27033e178b1512272a611d
    spec: sha256:8adf9bac86b3fcde9278b6887ae58e215199f629592aa03bdeae8a3d2b1ac4b0
    inputs: sha256:971f91b312f5eb1974af7acf6c6d8715f44d36ad9a97ca11919d25c0a881b7fd
    revision: sha256:657f55e6daa7259d89ba7e599d672a9af91425ee4f4c04a2f00f68b186c06364
- name: http with checksums
  spec:
    source:
      http: {url: "https://example.com/a.yaml?b=c"}
      verify: {checksums: SHA256SUMS}
      secretRef: {name: token}
  hashes:
    sourceId: http-b975c416391a61fe9927995b3d627a5a
    spec: sha256:c92f1b2858ffdfea6b38fb401bc49c78510da1fa1ab425e2d8a9574a0b14b9b0
    inputs: sha256:c27d2f793843c6668c94ae1f64ae80368bb0df463acde1cc29a91c2bc68d58e3
    revision: sha256:af554b4ef5294841a514d1b6d4d2501681555406a2c8e7d297965c1880fbb03e
- name: github
  spec: {source: {github: {repository: acme/shop, version: v1.2.3, assets: [a.yaml]}}}
  hashes:
    sourceId: github-2f9ff3998f0a87342721fff26a72990e
    spec: sha256:b71694e78683d0643fdf8371c2fe2ca46b9843a87750c20544aa76f56ed2d16a
    inputs: sha256:655ca572b6da7b6e86b169c20d7a78e221633e3cf44f10e3de72bdc355799122
    revision: sha256:117077c94656b1f32bbec31e07ea5d06b67812d0da9d8f63a9f41cbad3bb85e2
- name: gitlab
  spec: {source: {gitlab: {project: acme/shop, package: shop, version: 1.2.3, files: [a.yaml]}}}
  hashes:
    sourceId: gitlab-75dcd6d75f9a42e4e2d5d00378de8759
    spec: sha256:2d1bd22fae0abb0a6ee32856cedfb694c17b042e8bbce5ce35a50eb4239e00a9
    inputs: sha256:639e13d32eabb5b0896890f257d685a258c821aa1a583013229298c8a793b6bf
    revision: sha256:277a5e1a0cfcf3bc3f503759449a590b6d351b300635d40f185aa3673aa23497
- name: gitlab provider
  spec:
    source: {gitlab: {url: "https://git.example.com", project: a/b, package: c, semver: ^1}}
    clusterAPI: {type: ControlPlane, name: kubeadm}
  hashes:
    sourceId: gitlab-dd749a1a2fcd10519705fa91dfae11b7
    spec: sha256:287cfbe8bedb9c38211f399ad0c0347e679a2abec1118bbd29f0abf9b078bf35
    inputs: sha256:c88b92501d72162c4e08c8b94425ac5252c9b8c9dbc32bcabecb0150ef13a0a8
    revision: sha256:861fb7c80756e3a286e008c97b0a3d61fea038e7d2c7ca5a7b1868849f2043e1
- name: oci
  spec: {source: {oci: {repository: "oci://example.com/shop", version: latest}}}
  hashes:
    sourceId: oci-27b63e552b50b61e47858179b2a89137
    spec: sha256:992f1e7ed3d8bad34547c4be11a2f1082b387cad79225faaf580d90232576eab
    inputs: sha256:ccc3b4b6d5411ba4236d2417b16f3196087341180154db4424276eba094cb471
    revision: sha256:270bb24250a30ca6119a641e1dac88510c4a18812aa62c3417931dbad3106ad4
- name: oci with a signature
  spec:
    source:
      oci: {repository: example.com/shop, semver: 1.x, plainHttp: true}
      verify: {publicKeySecretRef: {name: cosign, namespace: keys}}
  hashes:
    sourceId: oci-8914bb4d91645a836be231f2a07ae56d
    spec: sha256:1aae93e2b69167134ae8df2c5d2aaa1c8be89d89965b62954387572d7a6bcc57
    inputs: sha256:c47ebaf2b586a1b4a727d445b0a4cbe3ca5f3f31f79e3e585f030a97d5331e0c
    revision: sha256:f72e81c282b54f7c710241dc5877171ebf6d5c97028ac8b0247f8e10a98271b8
- name: git
  spec: {source: {git: {url: "https://example.com/shop.git"}}}
  hashes:
    sourceId: git-38a78d153c94c463fd3fac21b71c3835
    spec: sha256:f207a8a694ce57e29f0952cee9e352d82d99e506d3524e9307651ef434ce7d6c
    inputs: sha256:5d0329213fd3961e333b5cb8351d342454713c701a92fd805000261c32c47be3
    revision: sha256:2a17ee0c594b185d017e498cdc1c066c4c89697846e2af43686a63e93ca58395
- name: git with a ref
  spec: {source: {git: {url: "git@example.com:shop.git", ref: main}}, path: apps/shop}
  hashes:
    sourceId: git-9fcf67a3b6f5de9f6a2b8ef2d86819ca
    spec: sha256:899a45dc78a18919e1cb5b526bede15538fce4bd5351c291ed720738bfb1427b
    inputs: sha256:9e302562e6443de20aa2c5c684e4ab0840ca3858d9830ce7c9a848d3571de758
    revision: sha256:0ca455e5f97b15e738f120847d60f6818c83f5ccdea6472a4f3e06de853d9f4f
- name: git with a range
  spec: {source: {git: {url: "https://example.com/shop.git", semver: ">=1"}}}
  hashes:
    sourceId: git-db0f027c5351d5b4453794f97ab52bb1
    spec: sha256:4f0a56565a014e0cef48b0c7cda1a61b867c55a9be5cbe16041369e6bb5cee3d
    inputs: sha256:0a8f4330d29ecf5f42b524bc6aea0e65a3f5ff88e64205b69d6583c736762ddd
    revision: sha256:c854e8436c0b57b6546d9d95008c88cc3136eff634cfaf5545633d6e585d562a
- name: helm
  spec: {source: {helm: {repository: "https://example.com", chart: shop, version: 1.2.3}}}
  hashes:
    sourceId: helm-f9bdfbf596a3e336d95e586840da7923
    spec: sha256:77d527f9e3ac921e6457da4083f4845eafdb35d42756f61951bd6448fda05c66
    inputs: sha256:47465e92709db78ac784e153d3370a02ec9bcf90135cf43b03af16eb42d9c67f
    revision: sha256:b7983d2d461e668dff2d661192a5c63ef184e50adfbbe0b9cde67f2e1938e97e
- name: helm with a range
  spec: {source: {helm: {repository: "oci://example.com", chart: shop, semver: ^1, plainHttp: true}}}
  hashes:
    sourceId: helm-838cee7151ea5401be3efae04180de1c
    spec: sha256:57756de4a368af70f6fec78ba5b34a6c3bfbebfa48f2fb5bd5501ad80a2a2682
    inputs: sha256:f29c69d3a3428661224cb8dea60d9f0e3f04e1ab4e6ffa50c440c6d046dd6023
    revision: sha256:4413f7a7049b0cf973d7c442f9bb3974f33ac3d56939db4456d8bc014351ebab
- name: fields that are present and empty
  spec:
    source: {http: {url: "https://example.com/v1.2.3/a.yaml"}, verify: {}}
    path: ""
    helmRelease: {}
    kustomize: {}
    variables: {}
    patches: [{patch: "", target: {}}]
    images: [{from: "", tag: ""}]
    clusterAPI:
      type: IPAM
      name: ""
      deployment:
        replicas: 0
        nodeSelector: {}
        tolerations: []
        affinity: {}
        imagePullSecrets: []
        containers: [{name: "", command: [], resources: {}}]
      manager:
        controller: {}
        health: {}
        leaderElection: {leaderElect: false}
        metrics: {insecureDiagnostics: false}
        webhook: {}
        verbosity: 0
      additionalDeployments: {a: {}}
  hashes:
    sourceId: http-0b7304eac3b9941f78278907ef1c65ca
    spec: sha256:0efdeb5d92c17f37cd7b3ba5321f46ac5f68e2db6cb62f466390f9b7f781e8aa
    inputs: sha256:82ef6d8f4ef299c3dc92513f672effc388831e391718f9f52afda658c9611a53
    revision: sha256:39ea35b0101f44ac65a855e5cb3f6abcdf07246c194d7aaf922a2c5b6a07f7f7
- name: every field
  spec:
    source:
      github:
        apiUrl: https://github.example.com/api/v3
        repository: acme/a-name-that-makes-the-message-longer-than-one-byte-can-count
        semver: ">=1.2 <2"
        assets: [a.yaml, notes.txt, .hidden.yaml]
      secretRef: {name: token, namespace: keys}
      verify: {checksums: checksums.txt}
      includeCredentials: [{urlPrefix: "https://example.com/", secretRef: {name: token}}]
      interval: 10m
    path: apps/shop
    createNamespace: true
    health:
      rules: [{apiVersion: example.com/v1, kind: Widget, current: "status.up", failed: "status.broken"}]
      ignore: [{kind: Job, name: nightly}]
    helmRelease:
      name: release
      crds: Adopt
      test: true
      values:
        unset: {a: null, b: false, c: "", d: [], e: {}}
        numbers: [0, -1, 1.5, 1.0e+21, 1.0e-7, 18446744073709551615]
        text: "é \" \\ / \n \t \x01 \x7f \u2028 😀"
        order: {b: 1, B: 2, é: 3, a_: 4, aB: 5, "a\"": 6, "a#": 7, "\n": 8}
      valuesFrom:
      - secretRef: {name: values}
      - configMapRef: {name: values, namespace: other, key: prod.yaml}
    kustomize:
      namespace: shop
      namePrefix: a-
      nameSuffix: -z
      components: [../tls]
      patches: [{patch: "kind: A", target: {kind: A}}]
      images: [{name: a, newName: b, newTag: c, digest: "sha256:d"}]
    variables:
      values: {SIZE: large}
      from:
      - secretRef: {name: variables}
      - configMapRef: {name: variables}
      - {secretRef: {name: absent}, optional: true}
      allowUnset: true
      stripNewlines: true
    targetNamespace: shop
    forceNamespace: true
    patches:
    - patch: "spec: {}"
      type: Merge
      target: {group: a, version: b, kind: c, name: d, namespace: e, labelSelector: f, annotationSelector: g}
    - {patch: "kind: A", type: Strategic}
    images: [{from: a, to: b, tag: c, digest: "sha256:d"}]
    clusterAPI:
      type: Infrastructure
      name: aws
      version: v1.2.3
      deployment:
        replicas: 2
        nodeSelector: {role: infra}
        tolerations: [{operator: Exists}]
        affinity: {nodeAffinity: {}}
        serviceAccountName: manager
        imagePullSecrets: [{name: pull}]
        containers:
        - name: manager
          imageUrl: example.com/manager
          args: {--a: b}
          env: [{name: A, value: b}]
          resources: {limits: {cpu: 1}}
          command: [/manager]
      manager:
        controller: {groupKindConcurrency: {Machine: 5}}
        maxConcurrentReconciles: 3
        cacheNamespace: shop
        health: {healthProbeBindAddress: ":1", livenessEndpointName: a, readinessEndpointName: b}
        leaderElection:
          leaderElect: true
          resourceNamespace: a
          resourceName: b
          leaseDuration: 15s
          renewDeadline: 10s
          retryPeriod: 2s
        metrics: {bindAddress: ":2", diagnosticsAddress: ":3", insecureDiagnostics: true}
        webhook: {host: a, port: 9443, certDir: /certs}
        syncPeriod: 10m
        profilerAddress: ":4"
        verbosity: 4
        featureGates: {A: true, B: false}
        additionalArgs: {--c: d}
      additionalDeployments: {other: {deployment: {replicas: 1}, manager: {verbosity: 2}}}
      flagOrder: [--c]
      additionalManifests: {name: extra}
    serviceAccountName: deployer
    kubeConfig: {secretRef: {name: cluster, key: config}}
    revision:
      policy: Approve
      pin: sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad
      rollbackOnFailure: true
    drift: {mode: Report, addedFields: Keep, ignore: [{target: {kind: A}, paths: [/spec]}]}
    prune: {enabled: false, maxPercent: 10}
    deletionPolicy: Delete
    adopt: true
    adoptFrom: Flux
    dependsOn: [{name: database}]
    timeout: 8s
    suspend: true
  hashes:
    sourceId: github-5d4e04d3f8aa85af008c154a622ecd6d
    spec: sha256:a429b83582f916aafc9020db48aadcad79a212dbbcc24df101462b188e508555
    inputs: sha256:7fc04dddd0527334dd17e09f0be866ab0a74796d9f680c9b5663a9aa1d757c84
    revision: sha256:a382ef01622db400f610192cbc8292a848baaf762c54b68b07aeadb89f2af21e
- name: Core provider
  spec:
    source: {github: {repository: a/b, version: v1.2.3}}
    clusterAPI: {type: Core, name: a}
  hashes:
    sourceId: github-41ee57ec1fea054046301a64194341d4
    spec: sha256:898e9ab5ede6e069839f7e33e7652106ee1b7836887804926bfac4934f95058c
    inputs: sha256:a23e56a175cd6397eb4e8126b2af0ec6906ab98c51cabb175e12db11a0b8a1cd
    revision: sha256:52c27f613dedec01b0143d744d86875b70ba4893e67b8a29b19a3a2e08fe3554
- name: Bootstrap provider
  spec:
    source: {github: {repository: a/b, version: v1.2.3}}
    clusterAPI: {type: Bootstrap, name: a}
  hashes:
    sourceId: github-6a620a00f482ef95ad6da1f08c3574b2
    spec: sha256:ad80f2ead8194e84b2185c5144d1d10c78852e0dfe23058191bf68e896ec0fb0
    inputs: sha256:782aa8765c3fe113fa2ece953158e1dd6b9d94c2d7f4e156a246b6b6472308a4
    revision: sha256:4c4ff12fba28994daaedcd4e7748d05bf73de110d200b1232430f7be21e53db8
- name: RuntimeExtension provider
  spec:
    source: {github: {repository: a/b, version: v1.2.3}}
    clusterAPI: {type: RuntimeExtension, name: a}
  hashes:
    sourceId: github-a232e91b008d19fa03810b832724c867
    spec: sha256:944bd094006f29018488693e764a82c3b681335ed193cdfb3a0e45ee3351f380
    inputs: sha256:b6d4f49705c48a2fd4117cb0f2f54bb85170abbf88804e4fa4e65c9c4bb2de18
    revision: sha256:a0091fc2f64f24bc3a7818639a2c0f27dc73c7371b4e0364704fe6f40cb37b9f
- name: Addon provider
  spec:
    source: {github: {repository: a/b, version: v1.2.3}}
    clusterAPI: {type: Addon, name: a}
  hashes:
    sourceId: github-7fb39b8de4fa86d50732053984a116ff
    spec: sha256:b9350d5c079ba034b8894b82255644993ea44fa45c40d56746d07cba5d9adcfa
    inputs: sha256:fe109180c16e4613966868a1477b4ed7b6717a387f5af081fdcbd7634face959
    revision: sha256:faf6fa8d63b8953291928b710dfe6d307fa38112e6aa9228cdcb4f9c2c09d49c
# The first release had none of the fields below.
- name: exclude
  spec: {source: {git: {url: "https://example.com/a.git"}}, exclude: [tests/]}
  hashes:
    sourceId: git-460d3460b8a8cc1301cb2938d4e191d8
    spec: sha256:33a05f5874c3523dbcb344d4d64c405c8baa58c20d7c33649b2e9d7807f16494
    inputs: sha256:60fb2f62cb3b6fb74f9ab0b43166f73bd47eba0a196b3408959dcb44954998fe
    revision: sha256:a4e181f770be9648327cbd64c9751320f745676957d71b0ff85f1d414b2d5370
- name: exclude file
  spec: {source: {git: {url: "https://example.com/a.git"}}, excludeFile: .sourceignore}
  hashes:
    sourceId: git-460d3460b8a8cc1301cb2938d4e191d8
    spec: sha256:920fa21775ac815c9336d867addd4612ce0bcf23e782d0a1238a2f12b93f6118
    inputs: sha256:8b53b9de0065c874b5038c0c65c8076dc465c59c319fb9cadf15287008bb2eb8
    revision: sha256:ca6cb0e82837a529b815ff0175b5758acc7490bcb05e43c2deb9b22ff8f2d943
- name: no submodules
  spec: {source: {git: {url: "https://example.com/a.git", submodules: false}}}
  hashes:
    sourceId: git-460d3460b8a8cc1301cb2938d4e191d8
    spec: sha256:91271875bd1267f709d7653eebab05e1ec5be83206d5cb2423f57e7edb90c43b
    inputs: sha256:a5da71b705742e0fa1c7831049f08832b8b39031455d381d3c86819acff4c367
    revision: sha256:8aec2228aedc26be6ab21831d1649a6782e1470978686ebc4242f442e35072b0
- name: decryption
  spec: {source: {inline: "kind: Secret"}, decryption: {sops: {secretRef: {name: age}}}}
  hashes:
    sourceId: inline-f5a7d6b32fce060a9d36d5c2984d534f
    spec: sha256:e90538ecdfe58ccf58dbb7ae10e02cc1019b4832482639e5d496aa4f55278aba
    inputs: sha256:bc47af6e532a226beb1d6f162fa84c115a76990ea8b120345a54195075bec0af
    revision: sha256:79aada924ac6637c391d72191174db499545db735f1f70656e986689422b69c2
- name: encrypted values
  spec:
    source: {git: {url: "https://example.com/a.git"}}
    decryption: {sops: {secretRef: {name: age}}}
    helmRelease: {valuesFrom: [{configMapRef: {name: encrypted}}]}
  hashes:
    sourceId: git-460d3460b8a8cc1301cb2938d4e191d8
    spec: sha256:a73a77184e22deb070a481aacf91ac411a2b2c50c7eac3d38b7a197c384f61a7
    inputs: sha256:0cc1df39fb1cfd81df2bd7b7e9151e6d614a21301332bcdd1c16c0dbcc35dae2
    revision: sha256:7650f9ef87d43ca6a88f9410edf039e91a2689e546f8509d27653f7f069c032e
- name: bucket and identity
  spec:
    source:
      bucket: {url: "s3://a/b", region: r, endpoint: "https://example.com", virtualHosted: true}
      identity: {provider: aws, serviceAccountName: puller}
  hashes:
    sourceId: bucket-030cdb3fb082ff0dba8216f5b6b1dfd5
    spec: sha256:aee23c988cf5b08a24ff347cf59189aae9789701958a4ae5ff477393e514fabf
    inputs: sha256:4b1cc6590168315847144b9d545edff2a6b833dbe9ae65256bbc17d311f8137c
    revision: sha256:b70962e339024410f4e57d69f82bbd17579c43366cfae7907ac4df89a7880062
- name: keyless
  spec:
    source:
      oci: {repository: example.com/a, version: v1}
      verify: {keyless: [{issuer: a, subject: b}], trustedRootSecretRef: {name: root}}
  hashes:
    sourceId: oci-6e8113020acfdadbf5251b1b535d0c1c
    spec: sha256:42ee4cf7e414696bf789e18b1c4940ca61a5b92aeac2969ac9b9c69c72ffd2d1
    inputs: sha256:c7414f6691dc75a90fe4b9f2efac8d91bead056f148ff993590a743b5fbf54a7
    revision: sha256:a2298cc249404cf92ac73e5e94c12515cebbf30c1866aa46138557dc68817207
- name: signed tag
  spec:
    source:
      git: {url: "https://example.com/a.git"}
      verify: {publicKeySecretRef: {name: cosign}, signed: TagAndCommit}
  hashes:
    sourceId: git-ebc5e331e777fa61acc6168c60306144
    spec: sha256:0f8614998594d6d167687166a56b2518484a1dc141694362db29fc55bb63d012
    inputs: sha256:c727a6e13fa65fdc8b4144efba2931c20d158f790474a6ea110b7cb6189592da
    revision: sha256:a255b6ba4b9d36cb896fff9020fbf929bcf4f2083bed8603a289278462b51f11
- name: fields for imported Components
  spec:
    source:
      git: {url: "https://example.com/a.git"}
    targetNamespace: shop
    keepNamespaces: true
    argoHooks: true
    variables: {ignoreQuotes: true}
    patches: [{patch: "a: b", optional: true}]
    kustomize:
      labels: [{pairs: {a: b}, includeSelectors: true, includeTemplates: true}]
      commonAnnotations: {c: d}
      replicas: [{name: web, count: 2}]
    helmRelease:
      valuesFrom: [{source: {http: {url: "https://example.com/v"}}, targetPath: a, typed: true}]
  hashes:
    sourceId: git-460d3460b8a8cc1301cb2938d4e191d8
    spec: sha256:4232a264546b41f1e3d2e2a4f6e3741fa8b1a020f3952d4e9e9666bc483dde8a
    inputs: sha256:ca9db4174caf7d59c34a9b6e769fe560064cac48e7eaca64fd20c094089e98d4
    revision: sha256:a16b811c6a6f1aa42e41ef17c8f53487d4ff4ab111fdcd8ed92407207db4e6a6
- name: exact integers
  spec:
    source:
      git: {url: "https://example.com/a.git"}
    helmRelease: {exactIntegers: true}
  hashes:
    sourceId: git-460d3460b8a8cc1301cb2938d4e191d8
    spec: sha256:5be3cfd70fa26dbb8701e621310d2d2250dd35eb83c07cd34ae27972f766d571
    inputs: sha256:6432f5f5f099a040c7d48ac3bdd20e80c2d8eb52499c0637bc7aba6801930a3f
    revision: sha256:50a0541eda475532c1633c2f09e1486420742aaaae33db8fe1b99969ede008f1
