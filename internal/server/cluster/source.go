package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"datastash/internal/command/importer"
	"datastash/internal/connector/sqldb"
	"datastash/internal/storage"
)

// Check refuses the sources and the destination that workers could not reach.
func Check(sources []string, to string) error {
	if !storage.IsURL(to) && !sqldb.IsAddress(to) {
		return errors.New("with --nats, the destination must be a database or an http(s) URL: workers cannot share a file")
	}
	for _, name := range sources {
		if info, err := os.Stat(name); name == storage.Stdin || err == nil && !info.Mode().IsRegular() && !info.IsDir() {
			return fmt.Errorf("workers cannot read %s, which is a stream; save it in a folder that they share", storage.DisplayName(name))
		}
	}
	return nil
}

// portable returns a copy of the job that means the same in any working directory.
func portable(ctx context.Context, original *importer.Job) (_ *importer.Job, err error) {
	job := *original
	job.Parts = nil
	for _, part := range original.Parts {
		p := *part
		job.Parts = append(job.Parts, &p)
		if storage.IsLocal(p.Location) {
			if p.Location, err = filepath.Abs(p.Location); err != nil {
				return nil, err
			}
		}
		switch _, _, isMember := storage.SplitMember(p.Location); {
		case len(p.Splits) == 0:
		case !p.Seekable:
			slog.Info("it stays one shard, since only unpacked UTF-8 text can be read from the middle", "file", p.Name)
		case !storage.IsLocal(p.Location) && isMember:
			slog.Info("it stays one shard, since each worker would download the whole archive", "file", p.Name)
			p.Splits = nil
		case !storage.IsLocal(p.Location) && !servesRanges(ctx, p.Location):
			slog.Info("it stays one shard, since its server does not answer Range requests", "file", p.Name)
			p.Splits = nil
		}
	}
	if address, err := sqldb.ParseAddress(job.Destination.To); err == nil && address.Path != "" {
		path, err := filepath.Abs(address.Path)
		if err != nil {
			return nil, err
		}
		job.Destination.To = "sqlite:" + path
	}
	return &job, nil
}

func servesRanges(ctx context.Context, url string) bool {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	source, err := storage.Open(ctx, url, storage.Options{Offset: 1, Length: 1})
	if err != nil {
		return false
	}
	source.Close()
	return source.IsRange
}
