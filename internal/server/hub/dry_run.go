package hub

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"

	"datastash/internal/connector/sqldb"
	"datastash/internal/engine/pipeline"
	"datastash/internal/format"
	"datastash/internal/storage/atomicfile"
	"datastash/internal/storage/rejects"
)

// dryRunResult is what the command's dry run has found.
type dryRunResult struct {
	counts   pipeline.Counts
	forecast sqldb.ForecastResult
	// written has the values of the first rows for the loaded columns, and rejected the first rejects, by offset.
	written  map[int64][]*string
	rejected map[int64]rejectedRecord
}

type rejectedRecord struct {
	rejects.Row
	// issue is nil if the table has rejected the row.
	issue *format.RowIssue
}

// runPreview is runDry for the review screen. It keeps all rejects in the upload's rejectsFile.
func (h *Hub) runPreview(ctx context.Context, s *setup) (*dryRunResult, error) {
	file, err := atomicfile.Create(filepath.Join(s.upload.dir, rejectsFile), true)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	result, err := h.runDry(ctx, s, maxRows, file)
	if err == nil && result.counts.SetAside > 0 {
		err = file.Commit()
	}
	return result, err
}

// runDry runs the job as import --dry-run does, so that what the page shows and what the
// import does cannot differ. It keeps maxRejects rejects, and writes all to rejectsOutput.
func (h *Hub) runDry(ctx context.Context, s *setup, maxRejects int, rejectsOutput io.Writer) (*dryRunResult, error) {
	result := &dryRunResult{written: map[int64][]*string{}, rejected: map[int64]rejectedRecord{}}
	var mu sync.Mutex
	recordRejects := func(rows []pipeline.RejectedRow) error {
		mu.Lock()
		defer mu.Unlock()
		var lines bytes.Buffer
		for _, row := range rows {
			lines.Write(row.Line)
			if len(result.rejected) >= maxRejects {
				continue
			}
			record, err := rejects.Parse(row.Line)
			if err != nil {
				return err
			}
			issue, _ := errors.AsType[*format.RowIssue](row.Cause)
			result.rejected[row.Offset] = rejectedRecord{record.Row, issue}
		}
		_, err := lines.WriteTo(rejectsOutput)
		return err
	}
	run, err := s.job.NewDryRun(pipeline.Settings{ID: "preview", RejectHandler: recordRejects, DataDir: s.upload.dir, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	} else if run.Forecast == nil {
		return nil, errors.New("the file has no columns to load")
	}
	run.Forecast.MaxRows = s.countShownRows()
	run.Forecast.OnRow = func(offset int64, values []*string) { result.written[offset] = values }
	err = h.useDatabase(ctx, func(ctx context.Context) error { return cmp.Or(run.Run(ctx), ctx.Err()) })
	result.counts, result.forecast = run.Progress().Counts, run.Forecast.GetResult()
	return result, s.upload.explain(err)
}

// shorten returns a copy of about n bytes at most, in valid UTF-8.
func shorten(text string, n int) string {
	if len(text) > n {
		return strings.ToValidUTF8(text[:n], "") + "…"
	}
	return strings.Clone(strings.ToValidUTF8(text, "\uFFFD"))
}
