package output

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"datastash/event"
	"datastash/internal/base/retry"
	"datastash/plugin"
)

const udpMaxDatagram = 65507

type udpOptions struct {
	Host  string        `opt:"host,required" doc:"The peer to send to."`
	Port  int           `opt:"port,required" min:"1" max:"65535" doc:"Its port."`
	Codec *plugin.Codec `opt:"codec" default:"json" doc:"How each event is written."`
	retry.Options
}

func init() {
	plugin.RegisterOutput(plugin.Doc{
		Name:    "udp",
		Summary: "Sends each row as a UDP datagram.",
		Details: "UDP acknowledges nothing: the network, or a peer that falls behind, can drop rows without notice. " +
			"If the peer's system reports that nobody listens, the output waits and sends again. A row of more than 65,507 bytes is set aside.",
		Example: `udp { host => "logs.example.com" port => 5000 }`,
		Ignored: []string{"retry_count", "retry_backoff_ms"},
	}, func(env *plugin.Env, o udpOptions) (plugin.Output, error) {
		peer := retry.New(o.Options, env.Log, env.Finite)
		peer.Max = 2 * time.Second
		return &udpOutput{address: net.JoinHostPort(o.Host, strconv.Itoa(o.Port)), codec: o.Codec, peer: peer}, nil
	})
}

type udpOutput struct {
	address string
	codec   *plugin.Codec
	peer    *retry.Retrier
	conn    net.Conn
}

func (o *udpOutput) Traits() plugin.OutputTraits { return plugin.OutputTraits{BatchRows: 1} }

func (o *udpOutput) Encoder() plugin.Encoder {
	return plugin.EncoderFunc(func(c *plugin.Chunk, e *event.Event) error {
		start := len(c.Data)
		if c.Data = o.codec.Encode(c.Data, e); len(c.Data)-start > udpMaxDatagram {
			return fmt.Errorf("the row has %d bytes, and a datagram holds %d; use the tcp output", len(c.Data)-start, udpMaxDatagram)
		}
		return nil
	})
}

func (o *udpOutput) Write(ctx context.Context, d *plugin.Delivery) error {
	var rows [][]byte
	for _, c := range d.Chunks {
		for row := range c.Rows {
			rows = append(rows, c.Bytes(row, row+1))
		}
	}
	return o.peer.Do(ctx, func() (err error) {
		if o.conn == nil {
			if o.conn, err = new(net.Dialer).DialContext(ctx, "udp", o.address); err != nil {
				return err
			}
		}
		sent, err := o.send(rows)
		if err != nil {
			// A refusal is reported by the call after the one that caused it.
			rows = rows[max(sent-1, 0):]
			o.Close()
		}
		return err
	})
}

func (o *udpOutput) send(rows [][]byte) (sent int, err error) {
	for i, row := range rows {
		if _, err := o.conn.Write(row); err != nil {
			return i, err
		}
	}
	_ = o.conn.SetReadDeadline(time.Now().Add(time.Millisecond))
	if _, err := o.conn.Read(make([]byte, 1)); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return len(rows), err
	}
	return len(rows), nil
}

func (o *udpOutput) Close() error {
	if o.conn != nil {
		o.conn.Close()
		o.conn = nil
	}
	return nil
}
