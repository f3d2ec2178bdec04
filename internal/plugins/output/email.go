package output

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"mime"
	netmail "net/mail"
	"os"
	"strings"

	"github.com/cbroglie/mustache"
	"github.com/wneessen/go-mail"

	"datastash/event"
	"datastash/internal/base/retry"
	"datastash/internal/config/tlsconfig"
	"datastash/plugin"
)

type emailOptions struct {
	To          *event.Template `opt:"to,required" doc:"Recipients, parted by commas. This and the other addresses may hold placeholders."`
	From        *event.Template `opt:"from" doc:"The sender. Without it, datastash at this machine's name."`
	CC          *event.Template `opt:"cc" doc:"Recipients of a copy."`
	BCC         *event.Template `opt:"bcc" doc:"Recipients of a blind copy."`
	ReplyTo     *event.Template `opt:"replyto" doc:"Where answers should go."`
	Subject     *event.Template `opt:"subject" doc:"The subject, with placeholders. A line break in a field becomes a space."`
	Body        string          `opt:"body" doc:"The text, with placeholders. \\n is a line break."`
	HTML        string          `opt:"htmlbody" doc:"An HTML version, with placeholders, whose values are escaped."`
	Template    string          `opt:"template_file" doc:"A Mustache file to make the HTML version from, instead of htmlbody."`
	HTMLType    string          `opt:"contenttype" default:"text/html" doc:"The content type of the HTML version. The charset is always UTF-8."`
	Attachments []string        `opt:"attachments" doc:"Files to attach to each mail."`

	Address  string `opt:"address" default:"localhost" doc:"The SMTP server."`
	Port     int    `opt:"port" default:"25" min:"1" max:"65535" doc:"Its port."`
	Domain   string `opt:"domain" default:"localhost" doc:"The name to greet the server with."`
	Username string `opt:"username" doc:"The user to log in as. A password goes without TLS only to this machine."`
	Password string `opt:"password" doc:"The user's password."`
	Auth     string `opt:"authentication" default:"plain" enum:"plain,login,cram_md5" doc:"How to log in."`
	StartTLS bool   `opt:"use_tls" doc:"Insist on STARTTLS. For TLS from the first byte, set ssl_enabled; on port 465 this means the same."`
	Via      string `opt:"via" default:"smtp" enum:"smtp" doc:"Only smtp is supported."`
	tlsconfig.Client
	retry.Options
}

func init() {
	plugin.RegisterOutput(plugin.Doc{
		Name:    "email",
		Summary: "Sends a mail for each row.",
		Details: "A row is delivered once the server has accepted its mail. It is set aside if an address is missing or malformed, if the server refuses " +
			"the mail or any recipient, or if the server puts it off ten times. While the server cannot be reached the output keeps trying. " +
			"A mail that is sent again has the same Message-ID.",
		Example: `email { to => "ops@example.com" subject => "Order %{id} failed" body => "%{message}" address => "mail.example.com" }`,
		Ignored: []string{"codec", "debug"},
	}, newEmail)
}

// emailText is one row's mail, as the encoder hands it to Write.
type emailText struct {
	Addresses           map[mail.AddrHeader][]*netmail.Address
	Subject, Body, HTML string
}

type emailComposer struct {
	emailOptions
	body, html *event.Template
	template   *mustache.Template
}

func newEmail(env *plugin.Env, o emailOptions) (plugin.Output, error) {
	c := &emailComposer{emailOptions: o}
	var problems []error
	note := func(option string, err error) {
		if err != nil {
			problems = append(problems, plugin.BadOption(option, "%s: %v", option, err))
		}
	}
	var err error
	if o.From == nil {
		c.From, _ = event.ParseTemplate("datastash@" + cmp.Or(env.Hostname, "localhost")) // it has no placeholder
	}
	c.body, err = event.ParseTemplate(strings.ReplaceAll(o.Body, `\n`, "\n"))
	note("body", err)
	c.html, err = event.ParseTemplate(o.HTML)
	note("htmlbody", err)
	c.HTMLType, _, err = mime.ParseMediaType(o.HTMLType)
	note("contenttype", err)
	if o.Template != "" {
		c.template, err = mustache.ParseFile(o.Template)
		note("template_file", err)
	}
	for _, path := range o.Attachments {
		_, err := os.Stat(path)
		note("attachments", err)
	}
	for _, a := range c.addresses() {
		if a.template != nil && a.template.Static() {
			_, err := a.parse(a.template.String())
			note(a.option, err)
		}
	}
	out, err := newEmailOutput(env, c)
	return out, errors.Join(append(problems, err)...)
}

type emailAddresses struct {
	option   string
	header   mail.AddrHeader
	template *event.Template
}

func (c *emailComposer) addresses() []emailAddresses {
	return []emailAddresses{
		{"from", mail.HeaderFrom, c.From}, {"to", mail.HeaderTo, c.To}, {"cc", mail.HeaderCc, c.CC},
		{"bcc", mail.HeaderBcc, c.BCC}, {"replyto", mail.HeaderReplyTo, c.ReplyTo},
	}
}

func (a emailAddresses) parse(text string) ([]*netmail.Address, error) {
	if strings.TrimSpace(text) == "" && a.header != mail.HeaderTo && a.header != mail.HeaderFrom {
		return nil, nil
	}
	list, err := netmail.ParseAddressList(text)
	if err != nil {
		list, err = netmail.ParseAddressList(strings.ReplaceAll(text, ";", ","))
	}
	if err != nil || len(list) == 0 {
		return nil, fmt.Errorf("%.80q is not a list of mail addresses", text)
	}
	return list, nil
}

func (c *emailComposer) Encode(chunk *plugin.Chunk, e *event.Event) (err error) {
	text := emailText{Addresses: map[mail.AddrHeader][]*netmail.Address{}, Body: c.body.Text(e)}
	for _, a := range c.addresses() {
		if a.template == nil {
			continue
		}
		list, missing := a.template.AppendEscaped(nil, e, nil)
		if missing != "" {
			return fmt.Errorf("the row has no value for %s, which %s needs", missing, a.option)
		}
		if text.Addresses[a.header], err = a.parse(string(list)); err != nil {
			return fmt.Errorf("%s: %w", a.option, err)
		}
	}
	if c.Subject != nil {
		text.Subject = strings.Join(strings.FieldsFunc(c.Subject.Text(e), func(r rune) bool { return r == '\r' || r == '\n' }), " ")
	}
	if text.HTML, err = c.page(e); err != nil {
		return err
	}
	data, err := json.Marshal(text)
	chunk.Data = append(chunk.Data, data...)
	return err
}

func (c *emailComposer) page(e *event.Event) (string, error) {
	if c.template == nil {
		page, _ := c.html.AppendEscaped(nil, e, func(dst []byte, value string) []byte { return append(dst, html.EscapeString(value)...) })
		return string(page), nil
	}
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(e.AppendJSON(nil)))
	decoder.UseNumber()
	if err := decoder.Decode(&fields); err != nil {
		return "", err
	}
	return c.template.Render(fields)
}

// compose builds the mail of a row, and writes it out.
func (c *emailComposer) compose(row []byte, id string) (*mail.Msg, []byte, error) {
	var text emailText
	if err := json.Unmarshal(row, &text); err != nil {
		return nil, nil, err
	}
	m := mail.NewMsg(mail.WithNoDefaultUserAgent())
	for header, list := range text.Addresses {
		if len(list) > 0 {
			m.SetAddrHeaderFromMailAddress(header, list...)
		}
	}
	m.Subject(text.Subject)
	m.SetMessageIDWithValue(id + "@datastash")
	if text.Body != "" || text.HTML == "" {
		m.AddAlternativeString(mail.TypeTextPlain, text.Body)
	}
	if text.HTML != "" {
		m.AddAlternativeString(mail.ContentType(c.HTMLType), text.HTML)
	}
	for _, path := range c.Attachments {
		if _, err := os.Stat(path); err != nil {
			return nil, nil, err // AttachFile would leave it out in silence
		}
		m.AttachFile(path)
	}
	var data bytes.Buffer
	_, err := m.WriteTo(&data)
	return m, data.Bytes(), err
}
