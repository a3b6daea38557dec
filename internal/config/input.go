package config

import (
	"io"
	"strings"

	"github.com/spf13/pflag"
)

// DefaultFile is read when it exists and no other file is named.
const DefaultFile = "bootstrap.yaml"

// KeyAnnotation holds the key of a cluster that a flag sets, or "".
const KeyAnnotation = "key"

// Input is the command line. Register fills it from flags.
type Input struct {
	// File is empty unless it was named. A named file must exist.
	File string
	// Only is nil without the flag. --only "" makes it empty, which selects everything too, except for destroy.
	Only            []string
	SensitiveInputs string
	VarFiles        []string
	// TerraformOutput is a file, or - for standard input. TerraformOutputName picks the output with the nodes.
	TerraformOutput     string
	TerraformOutputName string
	// Variables holds the other flags by their tfvars names, such as node_ips and working_dir, with one value for each use.
	Variables map[string][]string

	// drill is set by ForDrill.
	drill *Drill
}

// Process is what Load may ask of the program that calls it.
type Process struct {
	LookupEnv func(string) (string, bool)
	Stdin     io.Reader
	// Dir is the current folder.
	Dir string
	// Pins returns the versions stored for a cluster. It may be nil.
	Pins func(workingDir, cluster string) (Pins, error)
	// Asked holds, by cluster, versions that take the place of the input's. It may be nil.
	Asked map[string]Choice
	// Engine returns what is known about the engine of a cluster that names none. It may be nil.
	Engine func(workingDir, cluster string) (EngineEvidence, error)
	// Choose may choose a cluster's open versions again, before Init writes them down. It may be nil.
	Choose func(*Config, *Cluster)
	// PinHostKeys may fill in the host keys of the nodes and jump hosts, for Init. It may be nil.
	PinHostKeys func(*Config, *Cluster) error
	// Providers are the engines and clouds that the program has.
	Providers Providers
	// Memory, if set, lets a later Load see what this one has read. A file may be a pipe, which gives its text once.
	Memory *Memory
}

// A Memory holds the files and references that Load has read. The zero value is empty.
type Memory struct {
	vault *vault
	texts map[string]string
}

// Register adds the flags that every command shares.
func (in *Input) Register(flags *pflag.FlagSet) {
	flags.StringVarP(&in.File, "config", "f", "", "configuration `FILE` (default "+DefaultFile+", if it exists)")
	flags.StringSliceVar(&in.Only, "only", nil, "work on this `CLUSTER`, fleet or environment alone; may be repeated")
	flags.StringVar(&in.SensitiveInputs, "sensitive-inputs", "", "`FILE` with the values of sensitive::KEY references")
	flags.StringArrayVar(&in.VarFiles, "var-file", nil, "ranchhand .tfvars or .tfvars.json `FILE`; may be repeated")
	flags.StringVar(&in.TerraformOutput, "terraform-output", "", "`FILE` written by terraform output -json, or - for standard input")
	flags.StringVar(&in.TerraformOutputName, "terraform-output-name", "", "`NAME` of the output that lists the nodes (default "+varNodes+")")
	for _, v := range variables() {
		name := strings.TrimPrefix(flagName(v.name), "--")
		flags.Func(name, v.usage, func(value string) error {
			if in.Variables == nil {
				in.Variables = map[string][]string{}
			}
			in.Variables[v.name] = append(in.Variables[v.name], value)
			return nil
		})
		flags.Lookup(name).Annotations = map[string][]string{KeyAnnotation: {v.key}}
	}
}

func flagName(variable string) string { return "--" + strings.ReplaceAll(variable, "_", "-") }
