package cluster

import (
	"context"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// Status returns a job as its workers last reported it.
func (c *Client) Status(ctx context.Context, id string) (Status, error) {
	r, _, err := c.read(ctx, id)
	if err != nil {
		return Status{}, err
	}
	return r.status(), nil
}

// List returns the jobs, newest first.
func (c *Client) List(ctx context.Context) (all []Status, err error) {
	watcher, err := c.records.Watch(ctx, recordKeys+"*", jetstream.IgnoreDeletes())
	if err != nil {
		return nil, err
	}
	defer watcher.Stop()
	entries := map[string]jetstream.KeyValueEntry{}
	for entry := range watcher.Updates() {
		if entry == nil { // what follows are changes
			break
		}
		entries[entry.Key()] = entry
	}
	if err := c.addMissingEntries(ctx, entries); err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if r, err := parseRecord(entry); err == nil && !r.Submitting && (r.Shards > 0 || r.State == Done) {
			all = append(all, r.status())
		}
	}
	slices.SortFunc(all, func(a, b Status) int { return b.Submitted.Compare(a.Submitted) })
	return all, ctx.Err()
}

// addMissingEntries reads the job records that entries lacks. A watcher's initial values
// are no snapshot: an update deletes a key's message and appends another, possibly after
// the watcher's end marker. The stream's subject index always has the key.
func (c *Client) addMissingEntries(ctx context.Context, entries map[string]jetstream.KeyValueEntry) error {
	const subjectPrefix = "$KV." + jobBucket + "."
	stream, err := c.js.Stream(ctx, "KV_"+jobBucket)
	if err != nil {
		return err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(subjectPrefix+recordKeys+"*"))
	if err != nil {
		return err
	}
	for subject := range info.State.Subjects {
		key := strings.TrimPrefix(subject, subjectPrefix)
		if entries[key] != nil {
			continue
		}
		entry, err := c.get(ctx, key)
		if err != nil {
			return err
		}
		if entry != nil {
			entries[key] = entry
		}
	}
	return nil
}

// Cancel has the job's workers stop, once they have delivered what they have read.
func (c *Client) Cancel(ctx context.Context, id string) error {
	_, err := c.update(ctx, id, func(r *record) error {
		r.stop(Cancelled, nil)
		return nil
	})
	return err
}
