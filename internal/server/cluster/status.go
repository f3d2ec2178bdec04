package cluster

import (
	"errors"
	"time"

	"datastash/internal/engine/pipeline"
)

// ErrUnknownJob means that no job has the given id.
var ErrUnknownJob = errors.New("there is no such job")

// State is the stage of a job.
type State string

// The states. A Done job may have rejected rows.
const (
	Queued    State = "queued"
	Running   State = "running"
	Done      State = "done"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Ended reports whether a job in this state will do no more.
func (s State) Ended() bool { return s != Queued && s != Running }

// Status is a job at one moment. It holds no secrets.
type Status struct {
	ID    string `json:"ID"`
	Note  string `json:"Note"`
	State State  `json:"State"`
	// Error says why the job Failed.
	Error string `json:"Error"`
	// Progress has the counts and the bytes; its Rejects is not used.
	pipeline.Progress
	// Finished is zero until the job has ended.
	Submitted time.Time `json:"Submitted"`
	Finished  time.Time `json:"Finished"`
}
