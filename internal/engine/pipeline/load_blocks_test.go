package pipeline

import (
	"context"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"datastash/plugin"
)

// transactionalOutput commits on Flush and after each row in commitAfter.
type transactionalOutput struct {
	recordingOutput
	commitAfter []string
	// rollbackOn lists, in order, the rows that cause a rollback. "Flush" stands for that call.
	rollbackOn  []string
	rollbackErr error

	uncommitted        []string
	written, committed plugin.Mark
	isRolledBack       bool
}

func (o *transactionalOutput) Write(_ context.Context, delivery *plugin.Delivery) error {
	for _, chunk := range delivery.Chunks { // each has one row
		row := strings.TrimSpace(string(chunk.Data))
		o.uncommitted, o.written = append(o.uncommitted, row), chunk.End
		o.injectRollback(row)
		if !o.isRolledBack && slices.Contains(o.commitAfter, row) {
			o.commitRows()
		}
	}
	return o.takeRewind()
}

func (o *transactionalOutput) Flush(context.Context) error {
	o.injectRollback("Flush")
	err := o.takeRewind()
	if err == nil {
		o.commitRows()
	}
	o.isRolledBack = false
	return err
}

func (o *transactionalOutput) injectRollback(trigger string) {
	if !o.isRolledBack && len(o.rollbackOn) > 0 && o.rollbackOn[0] == trigger {
		o.isRolledBack, o.rollbackOn = true, o.rollbackOn[1:]
	}
}

func (o *transactionalOutput) commitRows() {
	o.rows, o.uncommitted, o.committed = append(o.rows, o.uncommitted...), nil, o.written
}

func (o *transactionalOutput) takeRewind() error {
	if !o.isRolledBack {
		return nil
	}
	rewind := &plugin.RewindError{From: o.committed, RowCount: int64(len(o.uncommitted)), Err: o.rollbackErr}
	o.uncommitted, o.written = nil, o.committed
	return rewind
}

// loadText has one row that the filter drops and one that is rejected as invalid UTF-8.
const loadText = "a\nb\nc\ndrop\n\xff\nd\ne\nf\n"

// readLoadText is a BlockReader with one line a block. It pauses after each
// pair, so that a rollback is reported while blocks are in flight.
func readLoadText(_ context.Context, mark plugin.Mark, to int64, emit func(plugin.Mark, []byte, []int32) error) error {
	if to < 0 {
		to = int64(len(loadText))
	}
	for line := range strings.Lines(loadText[mark.Offset:to]) {
		if err := emit(mark, []byte(line), []int32{int32(len(line))}); err != nil {
			return err
		}
		mark = plugin.Mark{Offset: mark.Offset + int64(len(line)), Line: mark.Line + 1}
		if mark.Line%2 == 0 {
			time.Sleep(time.Millisecond)
		}
	}
	return nil
}

func runLoad(t *testing.T, output *transactionalOutput) (Progress, error) {
	plan := newTestPlan(t, "drop_on => drop", func(ctx context.Context, sink plugin.Sink) error {
		_, err := sink.(Loader).Load(ctx, plugin.StreamConfig{Source: &plugin.Source{Name: "test"}, Codec: newLineCodec()}, readLoadText)
		return err
	}, output)
	err := plan.Run(t.Context())
	return plan.Progress(), err
}

func TestLoadResendsRolledBackRowsOnce(t *testing.T) {
	for _, rollbackOn := range [][]string{nil, {"a"}, {"c"}, {"d"}, {"f"}, {"Flush"}, {"a", "e"}} {
		t.Run(strings.Join(rollbackOn, ","), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				output := &transactionalOutput{commitAfter: []string{"b"}, rollbackOn: rollbackOn}
				progress, err := runLoad(t, output)
				if err != nil || len(output.rollbackOn) > 0 {
					t.Fatalf("Run returned %v, with the rollbacks %q left", err, output.rollbackOn)
				}
				assertRows(t, output.rows, "a", "b", "c", "d", "e", "f")
				expected := Counts{Read: 8, Written: 6, Dropped: 1, SetAside: 1}
				if !reflect.DeepEqual(progress.Counts, expected) || progress.Bytes != int64(len(loadText)) {
					t.Errorf("progress = %+v, expected %+v and %d bytes", progress, expected, len(loadText))
				}
				if rejects, err := os.ReadFile(progress.Rejects); strings.Count(string(rejects), "\n") != 1 {
					t.Errorf("rejects = %q (%v), expected one line", rejects, err)
				}
			})
		})
	}
}

func TestLoadFailsIfRowsCannotBeResent(t *testing.T) {
	for expectedErr, output := range map[string]*transactionalOutput{
		"superseded": {rollbackOn: []string{"d"}, rollbackErr: errors.New("superseded")},
		"test:3: the destination rolled back the rows from this line on twice": {rollbackOn: []string{"Flush", "Flush"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			output.commitAfter = []string{"b"}
			progress, err := runLoad(t, output)
			if err == nil || err.Error() != expectedErr || progress.Written != 2 {
				t.Errorf("Run returned %v with %d written, expected %q with 2", err, progress.Written, expectedErr)
			}
			assertRows(t, output.rows, "a", "b")
		})
	}
}
