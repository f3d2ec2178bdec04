package servers

import (
	"bytes"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
)

// startRelay returns url by way of a listener, which calls relay for each client with a connection to the server.
func (s *Server) startRelay(t testing.TB, url string, relay func(client, server net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go func() {
				defer client.Close()
				if server, err := net.Dial("tcp", s.Addr); err == nil {
					defer server.Close()
					relay(client, server)
				}
			}()
		}
	}()
	return strings.Replace(url, s.Addr, listener.Addr().String(), 1)
}

// FreezeAt returns url by way of a relay. Once a client has sent marker, it accepts
// connections but forwards nothing, as a frozen server does.
func (s *Server) FreezeAt(t testing.TB, url, marker string) string {
	var isFrozen atomic.Bool
	return s.startRelay(t, url, func(client, server net.Conn) {
		if !isFrozen.Load() {
			go func() { _, _ = io.Copy(client, server) }()
		}
		for buffer := make([]byte, 1<<16); ; {
			size, err := client.Read(buffer)
			if err != nil {
				return
			} else if bytes.Contains(buffer[:size], []byte(marker)) {
				isFrozen.Store(true)
			} else if !isFrozen.Load() {
				_, _ = server.Write(buffer[:size])
			}
		}
	})
}

// LoseCommit returns url by way of a relay, which cuts the connection that carries
// the nth COMMIT, either before or after the server gets it.
func (s *Server) LoseCommit(t testing.TB, url string, n int32, arrives bool) string {
	var commits atomic.Int32
	relay := func(client, server net.Conn) {
		answered := make(chan struct{})
		go func() { _, _ = io.Copy(client, server); close(answered) }()
		for buffer := make([]byte, 1<<16); ; {
			size, err := client.Read(buffer)
			if bytes.HasSuffix(bytes.TrimRight(buffer[:size], "\x00"), []byte("COMMIT")) && commits.Add(1) == n {
				if client.Close(); arrives {
					_, _ = server.Write(buffer[:size])
					<-answered
				}
				return
			}
			if _, failure := server.Write(buffer[:size]); failure != nil || err != nil {
				return
			}
		}
	}
	t.Cleanup(func() {
		if commits.Load() < n {
			t.Error("no commit was lost")
		}
	})
	return s.startRelay(t, url, relay)
}
