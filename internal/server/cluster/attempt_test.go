package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"datastash/internal/command/importer"
	"datastash/internal/engine/pipeline"
)

func TestPanicFailsOnlyItsJob(t *testing.T) {
	original := buildPlan
	defer func() { buildPlan = original }()
	buildPlan = func(job *importer.Job, settings pipeline.Settings) (*pipeline.Plan, error) {
		if job.Destination.Table == "faulty" {
			panic("a bug")
		}
		return original(job, settings)
	}
	dir := t.TempDir()
	source := filepath.Join(dir, "rows.csv")
	if err := os.WriteFile(source, []byte("id,name\n1,Oak\n2,Ash\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	client, stop, err := Start(t.Context(), Config{Worker: Worker{Roots: []string{dir}, DataDir: dir}, Dir: filepath.Join(dir, "jobs")})
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	runJob := func(table string) Status {
		job, err := importer.Inspect(t.Context(), []string{source}, importer.Options{Identify: true})
		if err != nil {
			t.Fatal(err)
		}
		defer job.Close()
		job.Destination.To = filepath.Join(dir, "data.db")
		job.Destination.Table = table
		id, err := client.Submit(t.Context(), job, "")
		if err != nil {
			t.Fatal(err)
		}
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
			status, err := client.Status(t.Context(), id)
			if err != nil {
				t.Fatal(err)
			}
			if status.State.Ended() || time.Now().After(deadline) {
				return status
			}
		}
	}
	faulty := runJob("faulty")
	if faulty.State != Failed || !strings.Contains(faulty.Error, "panic: a bug") {
		t.Errorf("the job that panicked has status %+v", faulty)
	}
	next := runJob("sound")
	if next.State != Done || next.Written != 2 {
		t.Errorf("the next job has status %+v", next)
	}
}
