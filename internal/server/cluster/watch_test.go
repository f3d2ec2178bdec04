package cluster

import (
	"context"
	"encoding/json"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
)

func TestListIncludesJobsThatAreBeingUpdated(t *testing.T) {
	const jobCount = 5
	directory := t.TempDir()
	client, stop, err := Start(t.Context(), Config{Worker: Worker{Roots: []string{directory}, DataDir: directory}, Dir: filepath.Join(directory, "jobs")})
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	var writers sync.WaitGroup
	defer writers.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for i := range jobCount {
		id := strconv.Itoa(i)
		value, _ := json.Marshal(record{Version: version, Status: Status{ID: id, State: Done}})
		putRecord := func() error {
			_, err := client.records.Put(ctx, recordKeys+id, value)
			return err
		}
		if err := putRecord(); err != nil {
			t.Fatal(err)
		}
		writers.Go(func() {
			for putRecord() == nil {
			}
		})
	}
	for range 200 {
		jobs, err := client.List(ctx)
		if err != nil || len(jobs) != jobCount {
			t.Fatalf("List returned %d jobs and error %v, expected %d jobs", len(jobs), err, jobCount)
		}
	}
}
