package pipeline

import (
	"context"
	"os"
	"sync"
	"time"
)

// receivers maps each pipeline address to the *runner that last listened there.
var receivers sync.Map

// prepareFiles repairs the files of killed runs, and connects this runner to the
// flushes of the pipelines that send to it.
func (r *runner) prepareFiles() error {
	r.files.SyncDownstream = r.syncDownstream
	for _, in := range r.inputs {
		if in.traits.Address != "" {
			receivers.Store(in.traits.Address, r)
		}
	}
	return r.files.Recover(r.DataDir)
}

func (r *runner) syncEverySecond(ctx context.Context) {
	for tick := time.NewTicker(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			if err := r.syncUnlessDisposable(); err != nil {
				r.fail(err)
			}
		}
	}
}

// syncUnlessDisposable skips the flush of a finite run that keeps no positions,
// since the next run reads everything again.
func (r *runner) syncUnlessDisposable() error {
	if r.Finite() && r.durableStores() == nil {
		return nil
	}
	return r.sync()
}

// sync flushes rows to the disk, and then the positions that cover them.
func (r *runner) sync() error {
	stores := r.durableStores()
	if stores == nil {
		return r.files.Sync()
	}
	for _, store := range stores {
		if err := store.Sync(&r.files); err != nil {
			return err
		}
	}
	return nil
}

// syncDownstream flushes the pipelines that this one sends to, and standard
// output if the rows of source files may have been redirected to a file.
func (r *runner) syncDownstream() error {
	for _, o := range r.outputs {
		for _, address := range o.traits.SendTo {
			receiver, ok := receivers.Load(address)
			if !ok {
				continue
			}
			if err := receiver.(*runner).sync(); err != nil {
				return err
			}
		}
	}
	if r.paths() != nil {
		_ = os.Stdout.Sync() // it fails for a pipe or a terminal
	}
	return nil
}
