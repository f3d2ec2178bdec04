package pipeline

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
)

func TestWriterDeliversInInputOrder(t *testing.T) {
	for _, slowRow := range []string{"a", "b", "d"} {
		synctest.Test(t, func(t *testing.T) {
			run := checkpointedRun{filterOptions: "sleep_on => " + strconv.Quote(slowRow)}
			if err := run.runLines(t, "a\nb\nc\nd\ne\n"); err != nil {
				t.Fatal(err)
			}
			assertRows(t, run.output.rows, "a", "b", "c", "d", "e")
			if run.offset != "10" || run.counts.Written != 5 {
				t.Errorf("offset = %q, counts = %+v; expected offset 10 and 5 written", run.offset, run.counts)
			}
		})
	}
}

func TestWriterCommitsPositionAfterWrite(t *testing.T) {
	run := checkpointedRun{drainsBlocks: true}
	var offsets []string
	run.output.beforeWrite = func([]string) error {
		offsets = append(offsets, string(run.store.All()["offset"]))
		return nil
	}
	if err := run.runLines(t, "a\nb\nc\n"); err != nil {
		t.Fatal(err)
	}
	if expected := []string{"", "2", "4"}; !slices.Equal(offsets, expected) {
		t.Errorf("offsets during the writes = %q, expected %q", offsets, expected)
	}
}

func TestOutputErrorStopsRunWithoutAdvancing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errWrite := errors.New("the disk is full")
		// The delay separates a from b, and lets the later blocks queue up behind b.
		run := checkpointedRun{filterOptions: `sleep_on => "b"`}
		run.output.beforeWrite = func(rows []string) error {
			if slices.Contains(rows, "b") {
				return errWrite
			}
			return nil
		}
		if err := run.runLines(t, "a\nb\nc\n"); !errors.Is(err, errWrite) {
			t.Errorf("Run returned %v, expected %v", err, errWrite)
		}
		assertRows(t, run.output.rows, "a")
		if run.offset != "2" || run.counts.Written != 1 || !errors.Is(run.outcome.Err, errWrite) {
			t.Errorf("offset = %q, counts = %+v, outcome = %v; expected offset 2, 1 written and the write error", run.offset, run.counts, run.outcome.Err)
		}
	})
}

func TestFilterPanicStopsRunWithoutAdvancing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The delay lets the block after the panic finish before any delivery.
		run := checkpointedRun{filterOptions: `sleep_on => "a" panic_on => "b"`}
		err := run.runLines(t, "a\nb\nc\n")
		if err == nil || !strings.Contains(err.Error(), "line 2") || !strings.Contains(err.Error(), "bug in the filter") {
			t.Errorf("Run returned %v, expected the panic and line 2", err)
		}
		assertRows(t, run.output.rows, "a")
		if run.offset != "2" || run.counts.Read != 1 {
			t.Errorf("offset = %q, counts = %+v; expected offset 2 and 1 read", run.offset, run.counts)
		}
	})
}
