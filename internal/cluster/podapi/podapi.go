// Package podapi is the contract between the operator and the agent in each pod:
// the paths and variables in a pod, the spec that tells the agent what to do, and the
// routes that the agent calls.
//
// During an upgrade, old agents talk to a new operator and may start with its specs.
// So fields and routes may be added here, but never changed.
package podapi

import (
	"time"

	"sless/internal/backend/driver"
	"sless/internal/spec/language"
)

// The agent's own files in a pod.
const (
	Dir = "/.sless"
	// AgentPath is the agent's binary. The sless binary acts as the agent when it is started by this name.
	AgentPath = Dir + "/agent"
	// ProgramFile holds a Program. It is part of the image.
	ProgramFile = Dir + "/program.json"
	// SpecDir is where the workload's Secret is mounted. That Secret's key SpecKey holds the Spec.
	// Agents in existing images read these two names, and the JSON name of Spec.Token.
	SpecDir = Dir + "/orders"
	SpecKey = "orders.json"
)

// PodVariable holds the name of the agent's pod.
const PodVariable = "SLESS_POD"

// LoadedPort is where the agent of a function's pod accepts connections once the handler has loaded.
const LoadedPort = 28753

// OverheadMB is the memory that a pod gets beyond its handler's, for the agent and the bodies that pass through it.
const OverheadMB = 128

const (
	// ServiceGrace is how long a function's pod has to send its log after its calls have ended.
	ServiceGrace = 10 * time.Second
	// TaskGrace is how long a task's pod has to report after it is told to stop.
	TaskGrace = 20 * time.Second
)

// Program is what an image records about how to start it: a Launch, or a Command of its own.
type Program struct {
	Launch  *language.Launch `json:"launch,omitempty"`
	Command []string         `json:"command,omitempty"`
	// Dir and Env are those of the image, without what the container runtime adds.
	Dir string   `json:"dir"`
	Env []string `json:"env,omitempty"`
}

// Spec tells an agent what to do. Exactly one of Service, Task, Step, Build, Volume and Spare is set.
type Spec struct {
	// Operator is the URL of the operator's internal API. Its scheme is http, which the agents of earlier versions need.
	Operator string `json:"operator"`
	// Authority, in PEM, has signed the operator's certificate. An agent that gets it uses only TLS, at Operator's host and port.
	Authority string `json:"authority,omitempty"`
	// Token is the workload token: the bearer token for that API.
	Token string `json:"ticket"`
	// Identity is nil for a build.
	Identity *Identity `json:"identity,omitempty"`
	// NetworkToken is for RouteCanary. It is empty for a pod that runs no code of users.
	NetworkToken string `json:"networkToken,omitempty"`
	// Secrets are stored in a Secret of their own, and the agent finds them in SecretsDir.
	Secrets driver.Secrets `json:"-"`

	Service *Service `json:"service,omitempty"`
	Task    *Limits  `json:"task,omitempty"`
	Step    *Step    `json:"step,omitempty"`
	Build   *Build   `json:"build,omitempty"`
	Volume  *Volume  `json:"volume,omitempty"`
	Spare   *Spare   `json:"spare,omitempty"`
}

// Limits are what a handler runs with.
type Limits struct {
	Env      map[string]string `json:"env,omitempty"`
	MemoryMB int               `json:"memoryMB"`
	Timeout  time.Duration     `json:"timeout"`
}

// Service is the part of a Spec for a function.
type Service struct {
	Limits
	Concurrency int           `json:"concurrency"`
	LoadLimit   time.Duration `json:"loadLimit"`
	LogPrefix   string        `json:"logPrefix,omitempty"`
	// Key authenticates the links from the gateways.
	Key []byte `json:"key"`
}
