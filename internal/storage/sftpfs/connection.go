package sftpfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"datastash/internal/base/retry"
	"datastash/internal/storage"
)

const (
	connectTimeout = 30 * time.Second
	// A connection is closed if a keepalive gets no reply within replyTimeout, or if
	// nothing uses it when one is due.
	keepaliveInterval = 15 * time.Second
	replyTimeout      = time.Minute
)

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// connection is one login, which all files of that account share.
type connection struct {
	*sftp.Client
	transport *ssh.Client
	// userCount is guarded by FS.mutex.
	userCount int
}

// session is one use of a connection.
type session struct {
	*connection
	// path is the file's on the server.
	path    string
	release func()
}

// openSession connects to the server of location. With a dial of the caller's, the
// connection is never shared.
func (f *FS) openSession(ctx context.Context, location string, dial dialFunc) (*session, error) {
	remote, err := storage.ParseRemotePath(location)
	if err != nil {
		return nil, retry.Permanent(err)
	}
	s := &session{path: "/" + remote.Path}
	if remote.Path == "~" || strings.HasPrefix(remote.Path, "~/") {
		s.path = cmp.Or(strings.TrimLeft(remote.Path[1:], "/"), ".") // relative to the login directory
	}
	remote.Path = ""
	account := remote.String()
	f.mutex.Lock()
	if s.connection = f.connections[account]; s.connection == nil || dial != nil {
		f.mutex.Unlock()
		if s.connection, err = connect(ctx, remote, dial); err != nil {
			return nil, err
		}
		f.mutex.Lock()
		if dial == nil {
			f.connections[account] = s.connection
		}
		go f.keepAlive(account, s.connection)
	}
	defer f.mutex.Unlock()
	s.userCount++
	s.release = sync.OnceFunc(func() {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		s.userCount--
	})
	return s, nil
}

// keepAlive closes c when it is lost, unresponsive or idle.
func (f *FS) keepAlive(account string, c *connection) {
	defer c.transport.Close()
	lost := make(chan struct{})
	go func() {
		_ = c.Wait() // Each pending request gets the error.
		close(lost)
	}()
	for {
		isLost := false
		select {
		case <-lost:
			isLost = true
		case <-time.After(keepaliveInterval):
		}
		f.mutex.Lock()
		isDone := isLost || c.userCount == 0
		if isDone && f.connections[account] == c {
			delete(f.connections, account)
		}
		f.mutex.Unlock()
		if isDone {
			return
		}
		watchdog := time.AfterFunc(replyTimeout, func() { c.transport.Close() })
		_, _, _ = c.transport.SendRequest("keepalive@openssh.com", true, nil) // A failure closes lost.
		watchdog.Stop()
	}
}

func connect(ctx context.Context, remote storage.RemotePath, dial dialFunc) (*connection, error) {
	u := url.URL{Host: remote.Host}
	address := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "22"))
	config, agentConn, err := newClientConfig(remote, address)
	if err != nil {
		return nil, retry.Permanent(err)
	}
	defer agentConn.Close()
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	ctx, cancel := context.WithTimeoutCause(ctx, connectTimeout, fmt.Errorf("the server did not complete the login within %v", connectTimeout))
	defer cancel()
	c, err := logIn(ctx, dial, address, config)
	refusal, isRefused := errors.AsType[hostKeyError](err)
	if _, isUnsupported := errors.AsType[*ssh.AlgorithmNegotiationError](err); (isRefused || isUnsupported) && config.HostKeyAlgorithms != nil {
		// The known key may be that of a certificate authority.
		config.HostKeyAlgorithms = nil
		c, err = logIn(ctx, dial, address, config)
		if second, ok := errors.AsType[hostKeyError](err); !isRefused || !ok {
			refusal, isRefused = second, ok
		}
	}
	switch {
	case isRefused:
		return nil, retry.Permanent(refusal)
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil && strings.Contains(err.Error(), "unable to authenticate"):
		return nil, retry.Permanent(fmt.Errorf("the server refused the login as %s; check the user, and the key (%s, an agent or ~/.ssh) or the password (%s or the URL)",
			config.User, keyVariable, passwordVariable))
	}
	return c, err
}

func logIn(ctx context.Context, dial dialFunc, address string, config *ssh.ClientConfig) (*connection, error) {
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	sshConn, channels, requests, err := ssh.NewClientConn(conn, address, config)
	if err != nil {
		return nil, err
	}
	c := &connection{transport: ssh.NewClient(sshConn, channels, requests)}
	// Concurrent writes may leave holes after a failure, but only in a file that is then discarded.
	if c.Client, err = sftp.NewClient(c.transport, sftp.UseConcurrentWrites(true)); err != nil {
		c.transport.Close()
		return nil, fmt.Errorf("the server does not offer SFTP: %v", err)
	}
	return c, nil
}
