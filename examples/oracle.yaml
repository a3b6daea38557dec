# A cluster on Oracle Kubernetes Engine with x86 and arm nodes, in a network that exists. The project is the compartment.
version: 1
clusters:
  web:
    provider: oracle
    project: ocid1.compartment.oc1..aaaaaaaaexample
    location: eu-frankfurt-1
    pools:
      - {name: main, type: L, min_nodes: 2}
      - {name: arm, type: VM.Standard.A1.Flex-2ocpu-12gb, min_nodes: 2}
    oracle:
      vcn: ocid1.vcn.oc1.eu-frankfurt-1.aaaaaaaaexample
      api_subnet: ocid1.subnet.oc1.eu-frankfurt-1.aaaaaaaaapi
      node_subnet: ocid1.subnet.oc1.eu-frankfurt-1.aaaaaaaanodes
      load_balancer_subnet: ocid1.subnet.oc1.eu-frankfurt-1.aaaaaaaabalancers
