package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/klauspost/compress/snappy"

	"datastash/internal/command/importer"
	"datastash/internal/engine/pipeline"
)

// task is a message of the queue: one shard, with the job's secrets.
type task struct {
	Version int              `json:"version"`
	Shard   int              `json:"shard"`
	OnError pipeline.OnError `json:"on_error,omitempty"`
	Job     *importer.Job    `json:"job"`
}

// encode packs the task, since one with thousands of columns would outgrow a message.
func (t task) encode() ([]byte, error) {
	text, err := json.Marshal(t)
	return snappy.Encode(nil, text), err
}

func decodeTask(data []byte) (t task, err error) {
	const maxTaskBytes = 256 << 20
	if n, err := snappy.DecodedLen(data); err != nil || n > maxTaskBytes {
		return t, errors.New("the shard is damaged")
	}
	text, err := snappy.Decode(nil, data)
	if err != nil || json.Unmarshal(text, &t) != nil {
		return t, errors.New("the shard is damaged")
	}
	if t.Version != version {
		return t, fmt.Errorf("the shard has version %d, and this worker reads %d; use the same datastash on every machine", t.Version, version)
	}
	if t.Job == nil || len(t.Job.Parts) == 0 || t.Shard < 0 || slices.Contains(t.Job.Parts, nil) {
		return t, errors.New("the shard is damaged")
	}
	return t, nil
}

// size counts the bytes of text that a job is to load.
func size(job *importer.Job) (bytes int64) {
	for _, p := range job.Parts {
		bytes += max(p.To-p.From.Offset, 0)
	}
	return bytes
}
