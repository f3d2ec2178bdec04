package output

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"datastash/internal/base/retry"
	"datastash/internal/config/tlsconfig"
	"datastash/internal/connector/socket"
	"datastash/plugin"
)

type tcpOptions struct {
	Host  string        `opt:"host,required" doc:"The peer to connect to, or for a server the address to listen on."`
	Port  int           `opt:"port,required" min:"0" max:"65535" doc:"The port."`
	Mode  string        `opt:"mode" default:"client" enum:"client,server" doc:"A client connects. A server copies each row to all who are connected, and waits while nobody is."`
	Codec *plugin.Codec `opt:"codec" default:"json" doc:"How each event is written. json puts nothing between events; most peers want json_lines."`
	socket.SenderOptions
	tlsconfig.Either
}

func init() {
	plugin.RegisterOutput(plugin.Doc{
		Name:    "tcp",
		Summary: "Writes rows to a TCP connection.",
		Details: "TCP acknowledges nothing, so a row counts as delivered once the system has taken it. If the peer closes in good order, " +
			"nothing is lost or repeated. If the connection breaks, a client sends the rows of the last `resend_window` again, up to 16 MB. " +
			"A server takes 1,024 connections, drops one that reads nothing for a minute, and repeats nothing that it has written.",
		Example: `tcp { host => "logs.example.com" port => 5000 codec => json_lines }`,
	}, func(env *plugin.Env, o tcpOptions) (plugin.Output, error) {
		rows := stream{format: codecFormat(o.Codec, nil)}
		if o.Mode == "client" {
			secure, err := o.Client().Config()
			return &tcpClient{newSender(env, o.Host, o.Port, secure, o.SenderOptions), rows}, err
		}
		secure, err := o.Either.Config()
		config := socket.Config{Host: o.Host, MaxConnections: 1024, Name: env.ID, Port: o.Port, TLS: secure, Log: env.Log}
		peer := retry.New(o.SenderOptions.Options, env.Log, env.Finite)
		peer.Max = 100 * time.Millisecond
		return &tcpServer{stream: rows, config: config, peer: peer}, err
	})
}

// tcpClient is the tcp output's client, and part of the graphite output.
type tcpClient struct {
	*socket.Sender
	stream
}

func newSender(env *plugin.Env, host string, port int, secure *tls.Config, o socket.SenderOptions) *socket.Sender {
	peer := retry.New(o.Options, env.Log, env.Finite)
	peer.Max = o.Reconnect
	return &socket.Sender{Address: net.JoinHostPort(host, strconv.Itoa(port)), TLS: secure, Retry: peer, Resend: o.Resend}
}

func (o *tcpClient) Traits() plugin.OutputTraits { return plugin.OutputTraits{BatchRows: 1} }

func (o *tcpClient) Write(ctx context.Context, d *plugin.Delivery) error {
	for _, c := range d.Chunks {
		header, data := o.take(c)
		if err := o.Sender.Write(ctx, header, data); err != nil {
			return err
		}
	}
	return nil
}

type tcpServer struct {
	stream
	config socket.Config
	peer   *retry.Retrier
	// stop ends all connections, and waits for them.
	stop func()

	mu      sync.Mutex
	readers []*tcpReader
}

// tcpReader is a peer that is connected to the server.
type tcpReader struct {
	net.Conn
	begun   bool
	dropped context.CancelFunc
}

func (o *tcpServer) Traits() plugin.OutputTraits { return plugin.OutputTraits{BatchRows: 1} }

func (o *tcpServer) Open(ctx context.Context) error {
	listener, err := socket.Open(ctx, o.config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var serving sync.WaitGroup
	serving.Go(func() { listener.Serve(ctx, func(conn *socket.Conn) error { return o.hold(ctx, conn.Conn) }) })
	o.stop = func() {
		cancel()
		serving.Wait()
	}
	return nil
}

// hold keeps a reader on the list until it hangs up or is dropped.
func (o *tcpServer) hold(ctx context.Context, conn net.Conn) error {
	ctx, drop := context.WithCancel(ctx)
	reader := &tcpReader{Conn: conn, dropped: drop}
	o.mu.Lock()
	o.readers = append(o.readers, reader)
	o.mu.Unlock()
	go func() {
		_, _ = io.Copy(io.Discard, conn) // however it ends, the reader is gone
		drop()
	}()
	<-ctx.Done()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.readers = slices.DeleteFunc(o.readers, func(r *tcpReader) bool { return r == reader })
	return nil
}

func (o *tcpServer) Write(ctx context.Context, d *plugin.Delivery) error {
	for _, c := range d.Chunks {
		header, data := o.take(c)
		if err := o.peer.Do(ctx, func() error { return o.copyToAll(header, data) }); err != nil {
			return err
		}
	}
	return nil
}

func (o *tcpServer) copyToAll(header string, rows []byte) error {
	o.mu.Lock()
	readers := slices.Clone(o.readers)
	o.mu.Unlock()
	result := errors.New("nobody is connected to " + o.config.Name)
	for _, r := range readers {
		data := rows
		if !r.begun {
			r.begun, data = true, append([]byte(header), data...)
		}
		_ = r.SetWriteDeadline(time.Now().Add(socket.DefaultIdle)) // on a broken connection, the write fails
		if _, err := r.Write(data); err != nil {
			o.config.Log.Warn(o.config.Name + " drops a connection: " + err.Error())
			r.dropped()
		} else {
			result = nil
		}
	}
	return result
}

func (o *tcpServer) Close() error {
	if o.stop != nil {
		o.stop()
	}
	return nil
}
