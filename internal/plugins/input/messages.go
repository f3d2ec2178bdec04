package input

import (
	"net/netip"

	"datastash/event"
	"datastash/plugin"
)

// messageBytes and messageCount are the size at which gathered messages are sent.
const messageBytes, messageCount = 128 << 10, 2048

// messages gathers whole messages, such as datagrams, into blocks.
type messages struct {
	sink  plugin.Sink
	block plugin.Block
}

func newMessages(sink plugin.Sink, source *plugin.Source, codec *plugin.Codec) *messages {
	return &messages{sink, plugin.Block{Source: source, Codec: codec}}
}

// add copies a message. It may wait in m until flush.
func (m *messages) add(message []byte) error {
	if len(message) >= messageBytes {
		return m.sendLarge(message)
	}
	b := &m.block
	b.Data = append(b.Data, message...)
	if b.Codec.Lines || b.Codec.Charset != "" {
		return m.flush(nil) // the runner cuts and decodes only a message that comes alone
	}
	if b.Ends = append(b.Ends, int32(len(b.Data))); len(b.Data) >= messageBytes || len(b.Ends) >= messageCount {
		return m.flush(nil)
	}
	return nil
}

// sendLarge sends a message as a block of its own, so that m's buffer stays small.
func (m *messages) sendLarge(message []byte) error {
	if err := m.flush(nil); err != nil {
		return err
	}
	buffer := m.block.Data
	m.block.Data = message
	err := m.flush(nil)
	m.block.Data = buffer
	return err
}

// flush sends what was gathered. done, unless nil, is called once all messages
// so far are delivered.
func (m *messages) flush(done func(plugin.Outcome)) error {
	block := m.block
	if len(block.Ends) == 0 {
		if block.Ends = nil; len(block.Data) == 0 && done == nil {
			return nil
		}
	}
	block.Done = done
	m.block.Data, m.block.Ends = block.Data[:0], m.block.Ends[:0]
	m.block.Offset += 3*int64(len(block.Data)) + 1 // decoding makes three bytes of one at most
	m.block.Line += int64(max(len(block.Ends), min(len(block.Data), 1)))
	return m.sink.Send(block)
}

// from gives the messages that follow another source.
func (m *messages) from(source *plugin.Source) error {
	err := m.flush(nil)
	m.block.Source = source
	return err
}

// datagrams is messages whose senders vary.
type datagrams struct {
	*messages
	id     string
	field  *event.Path
	sender netip.Addr
}

func newDatagrams(sink plugin.Sink, codec *plugin.Codec, senderField *event.Path) *datagrams {
	return &datagrams{messages: newMessages(sink, nil, codec), id: plugin.NewID(), field: senderField}
}

func (d *datagrams) add(sender netip.Addr, message []byte, more bool) error {
	if sender != d.sender {
		d.sender = sender
		source := &plugin.Source{Name: "udp " + sender.String(), ID: d.id, Fields: []plugin.SourceField{textField(d.field, sender.String())}}
		if err := d.from(source); err != nil {
			return err
		}
	}
	if err := d.messages.add(message); err != nil || more {
		return err
	}
	return d.flush(nil)
}

func textField(path *event.Path, text string) plugin.SourceField {
	return plugin.SourceField{Path: path, Value: event.String(text)}
}
