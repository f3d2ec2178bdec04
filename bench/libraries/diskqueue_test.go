package libraries

import (
	"context"
	"hash/crc32"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/wal"

	"datastash/internal/engine/diskqueue"
	"datastash/internal/storage/state"
	"datastash/plugin"
)

// Both create a queue, write and flush 200 blocks, read them back and delete the queue.
// The library gets them as one batch, and stores no checksums.
func BenchmarkDiskQueue(b *testing.B) {
	directory := filepath.Join(b.TempDir(), "queue")
	input := repeatingInput{data: []byte(strings.Repeat(accessLogLine+"\n", 100)), blockCount: 200}
	env := &plugin.Env{Log: slog.Default(), Positions: func(string, string) (plugin.Positions, error) { return new(state.Store), nil }}

	compareResults(b, func() uint32 {
		defer os.RemoveAll(directory)
		queue := diskqueue.Wrap(input, env, diskqueue.Config{Dir: directory, MaxBytes: 1 << 30, Drain: true})
		var sink checksumSink
		requireNoError(b, queue.Open(b.Context()))
		requireNoError(b, queue.Run(b.Context(), &sink))
		return sink.checksum
	}, func() (checksum uint32) {
		defer os.RemoveAll(directory)
		log, err := wal.Open(directory, &wal.Options{NoCopy: true})
		requireNoError(b, err)
		defer log.Close()
		var batch wal.Batch
		for i := range input.blockCount {
			batch.Write(i+1, input.data)
		}
		requireNoError(b, log.WriteBatch(&batch))
		for i := range input.blockCount {
			data, err := log.Read(i + 1)
			requireNoError(b, err)
			checksum = crc32.Update(checksum, crc32.IEEETable, data)
		}
		return checksum
	})
}

// repeatingInput sends data blockCount times.
type repeatingInput struct {
	data       []byte
	blockCount uint64
}

func (in repeatingInput) Run(_ context.Context, sink plugin.Sink) error {
	block := plugin.Block{Source: &plugin.Source{Name: "tcp"}, Codec: &plugin.Codec{Config: "line"}, Data: in.data}
	for range in.blockCount {
		if err := sink.Send(block); err != nil {
			return err
		}
	}
	return nil
}

// checksumSink has the methods of plugin.Sink that a queue's reader calls.
type checksumSink struct {
	plugin.Sink
	checksum uint32
}

func (s *checksumSink) Send(block plugin.Block) error {
	s.checksum = crc32.Update(s.checksum, crc32.IEEETable, block.Data)
	return nil
}

func (*checksumSink) Drain() error { return nil }
