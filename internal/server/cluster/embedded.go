package cluster

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"datastash/internal/storage/state"
)

// Config says where a hub's jobs run.
type Config struct {
	// Server, if it has a URL, is NATS with workers of its own.
	Server Server
	// Otherwise Worker runs in this process, beside a server that has no port
	// and keeps its data in Dir.
	Worker Worker
	Dir    string
}

// Start returns a client for the jobs. stop waits for the embedded worker to
// hand its shard back, which it does when ctx ends too.
func Start(ctx context.Context, config Config) (c *Client, stop func(), err error) {
	if config.Server.URL != "" {
		c, err = Connect(ctx, config.Server)
		return c, func() { c.Close() }, err
	}
	if err := config.Worker.Check(); err != nil {
		return nil, nil, err
	}
	conn, shutDown, err := embed(config.Dir)
	if err != nil {
		return nil, nil, err
	}
	if c, err = open(ctx, conn, "the embedded NATS server"); err != nil {
		shutDown()
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var working sync.WaitGroup
	working.Go(func() {
		if err := config.Worker.Run(ctx, c); err != nil {
			warnf("no more imports will run: %v", err)
		}
	})
	return c, func() {
		cancel()
		working.Wait()
		c.Close()
		shutDown()
	}, nil
}

func embed(dir string) (conn *nats.Conn, shutDown func(), err error) {
	lock, err := state.Lock(filepath.Join(dir, "lock"))
	if errors.Is(err, state.ErrLocked) {
		return nil, nil, errors.New("another serve keeps its jobs for this database in the same state folder; stop it, or name another folder with --path.data")
	} else if err != nil {
		return nil, nil, err
	}
	s, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: dir, SyncInterval: time.Second})
	if err != nil {
		lock.Close()
		return nil, nil, err
	}
	shutDown = func() {
		s.Shutdown()
		s.WaitForShutdown()
		lock.Close()
	}
	s.SetLogger(serverLog{}, false, false)
	if s.Start(); !s.JetStreamEnabled() {
		err = fmt.Errorf("cannot keep jobs in %s; name another folder with --path.data", dir)
	} else {
		conn, err = nats.Connect("", nats.InProcessServer(s), nats.Timeout(time.Minute), nats.MaxReconnects(-1))
	}
	if err != nil {
		shutDown()
	}
	return conn, shutDown, err
}

// serverLog passes on the embedded server's errors.
type serverLog struct{}

func (serverLog) Errorf(format string, args ...any) {
	warnf("the embedded NATS server: "+format, args...)
}
func (l serverLog) Fatalf(format string, args ...any) { l.Errorf(format, args...) }
func (serverLog) Warnf(string, ...any)                {}
func (serverLog) Noticef(string, ...any)              {}
func (serverLog) Debugf(string, ...any)               {}
func (serverLog) Tracef(string, ...any)               {}
