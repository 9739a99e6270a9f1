# A file of version 1, with all that the format has. Every later plait must read it as it stands.
version: 1
hosts:
  h0: {eth0: 198.18.1.1, eth1: 198.18.2.1/30}
  gpu-1:
    eth0: 198.18.1.2
    eth1: 198.18.2.2
    ib0.100: "FD00:0::2/64"
  spare: [eno1]
switches: [tor, spine-1]
aggregators:
  a0: {at: tor, address: "198.18.1.254:7400"}
  a1: {at: spare}
links:
  - {between: [h0/eth0, tor], rate: &fast 25Gbit, latency: 1.5us}
  - {between: [gpu-1/eth0, tor], rate: *fast}
  - {between: [h0/eth1, gpu-1/eth1], rate: 2.5G}
  - between: [tor, spine-1]
    rate: 100 Gbps
    latency: 800ns
  - {between: [spine-1, spare/eno1], rate: 10GbE}
