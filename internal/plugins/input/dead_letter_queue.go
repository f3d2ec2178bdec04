package input

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"datastash/internal/connector/filetail"
	"datastash/internal/engine/replay"
	"datastash/plugin"
)

type deadLetterOptions struct {
	Path       string        `opt:"path,required" doc:"A rejects file, a glob of them, or the folder that holds them."`
	PipelineID string        `opt:"pipeline_id" default:"main" doc:"Whose rejects to take from a folder."`
	Commit     bool          `opt:"commit_offsets" default:"true" doc:"Keep a position, so that no row is replayed twice."`
	Sincedb    string        `opt:"sincedb_path" doc:"The file that keeps it, by default in the state folder."`
	Since      *time.Time    `opt:"start_timestamp" doc:"Pass over the rows that were set aside before this time, such as 2027-01-05T09:00:00Z."`
	Clean      bool          `opt:"clean_consumed" doc:"Must be false: a rejects file is only ever deleted by you."`
	Codec      *plugin.Codec `opt:"codec" doc:"Replaces the codec that the rows were first read with, for example to name their charset."`
}

func init() {
	plugin.RegisterInput(plugin.Doc{
		Name:    "dead_letter_queue",
		Summary: "Replays the rows that were set aside in a rejects file.",
		Details: "Each row comes as it was first read, with its file's header, type and tags, so keep the config's filters. " +
			"A row that one output refused goes only to the output with that id. " +
			"`[@metadata][dead_letter_queue]` holds `reason`, `plugin_id` and `entry_time`. " +
			"The file is followed as it grows; `--once` stops at its end.",
		Example: `dead_letter_queue { path => "rejects.jsonl" }`,
	}, newDeadLetterInput)
}

type deadLetterInput struct {
	*fileInput
	sink replay.Sink
}

func newDeadLetterInput(env *plugin.Env, o deadLetterOptions) (plugin.Input, error) {
	if o.Clean {
		return nil, plugin.BadOption("clean_consumed", "a rejects file is never deleted, since its pipeline may be adding to it").WithHint("remove this option")
	}
	if info, err := os.Stat(o.Path); err == nil && info.IsDir() || filepath.Base(o.Path) == "dead_letter_queue" {
		o.Path = filepath.Join(o.Path, "{"+o.PipelineID+"/,"+o.PipelineID+"-}*.jsonl")
	}
	pattern, err := filetail.Pattern(o.Path)
	if err != nil {
		return nil, plugin.BadOption("path", "%v", err)
	}
	if !o.Commit {
		o.Sincedb = os.DevNull
	}
	plain, err := env.NewCodec("plain")
	in := &deadLetterInput{sink: replay.Sink{Codec: o.Codec, NewCodec: env.NewCodec, Wrap: wrapping{}.Rewrap}}
	in.fileInput = &fileInput{env: env, sincedb: o.Sincedb, config: filetail.Config{
		Globs: filetail.Globs{Patterns: []string{pattern}}, Finite: env.Once, Poll: time.Second, CloseOlder: time.Hour, ForgetAfter: 14 * 24 * time.Hour,
		MaxOpen: 64, Codec: plain, Fields: func(string) []plugin.SourceField { return nil }, Log: env.Log,
	}}
	if o.Since != nil {
		in.sink.Since = *o.Since
	}
	return in, err
}

func (in *deadLetterInput) Run(ctx context.Context, sink plugin.Sink) error {
	in.sink.Sink = sink
	return in.fileInput.Run(ctx, &in.sink)
}
