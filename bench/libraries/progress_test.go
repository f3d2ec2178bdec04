package libraries

import (
	"io"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/vbauerster/mpb/v8"

	"datastash/internal/base/logging"
)

// A bar is started, advanced once for each block and stopped. Neither draws a frame
// without a terminal, so this times what a bar costs the work that it measures.
func BenchmarkProgress(b *testing.B) {
	const blockCount, blockBytes = 1000, 128 << 10
	compareResults(b, func() int64 {
		var byteCount atomic.Int64
		defer logging.ShowProgress(slog.Default(), func() logging.Status {
			return logging.Status{Done: byteCount.Load(), Total: blockCount * blockBytes}
		})()
		for range blockCount {
			byteCount.Add(blockBytes)
		}
		return byteCount.Load()
	}, func() int64 {
		progress := mpb.New(mpb.WithOutput(io.Discard))
		bar := progress.AddBar(blockCount * blockBytes)
		for range blockCount {
			bar.IncrBy(blockBytes)
		}
		progress.Wait()
		return bar.Current()
	})
}
