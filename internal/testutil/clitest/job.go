package clitest

import (
	"strings"
	"testing"
)

// Job is a folder with rows.csv, and a config that sends its rows to an output.
type Job struct {
	t           *testing.T
	Dir, Config string
}

// NewJob makes a job whose events have only the table's columns and @timestamp,
// less the removed fields.
func NewJob(t *testing.T, csv, output string, removed ...string) Job {
	fields := strings.Join(append(removed, "message", "host", "path", "@version"), `", "`)
	j := Job{t, t.TempDir(), `input { file { path => "rows.csv" start_position => "beginning" } }
		filter { csv { autodetect_column_names => true remove_field => ["` + fields + `"] } }
		output { ` + output + ` }`}
	Write(t, j.Dir, "rows.csv", csv)
	return j
}

// Run runs the job to its end, checks the exit status and returns standard error.
func (j Job) Run(status int, flags ...string) string {
	j.t.Helper()
	r := Run(j.t, j.Dir, "", append(flags, "--once", "--rejects", "rejects.jsonl", "-e", j.Config)...)
	if r.Status != status {
		j.t.Fatalf("exit status %d, want %d:\n%s%.2000s", r.Status, status, r.Stderr, j.Rejects())
	}
	return r.Stderr
}

// Rejects returns the rows that the runs have set aside.
func (j Job) Rejects() string { return Read(j.t, j.Dir, "rejects.jsonl") }
