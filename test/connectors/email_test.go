package connectors_test

import (
	"crypto/tls"
	"io"
	"mime"
	"net/mail"
	"strings"
	"sync"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"datastash/internal/testutil/clitest"
)

// mailbox is what an SMTP server has taken. It knows nobody@, and puts later@ off once.
type mailbox struct {
	mu     sync.Mutex
	mails  []received
	putOff bool
}

type received struct {
	*mail.Message
	user, from string
	to         []string
}

type mailSession struct {
	box *mailbox
	received
}

func (b *mailbox) serve(t *testing.T, addr string, secure *tls.Config) (*smtp.Server, string) {
	l, port := listen(t, addr)
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &mailSession{box: b}, nil }))
	server.TLSConfig = secure
	go server.Serve(l)
	t.Cleanup(func() { server.Close() })
	return server, port
}

func (b *mailbox) all() []received {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.mails
}

func (s *mailSession) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *mailSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if s.user = user; password != "s3cret" {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *mailSession) Mail(from string, _ *smtp.MailOptions) error {
	s.from, s.to = from, nil
	return nil
}

func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.box.mu.Lock()
	defer s.box.mu.Unlock()
	if strings.HasPrefix(to, "nobody@") {
		return &smtp.SMTPError{Code: 550, Message: "no such user"}
	} else if strings.HasPrefix(to, "later@") && !s.box.putOff {
		s.box.putOff = true
		return &smtp.SMTPError{Code: 451, Message: "greylisted"}
	}
	s.to = append(s.to, to)
	return nil
}

func (s *mailSession) Data(r io.Reader) error {
	data, err := io.ReadAll(r)
	if err == nil {
		s.box.mu.Lock()
		defer s.box.mu.Unlock()
		s.Message, err = mail.ReadMessage(strings.NewReader(string(data)))
		s.box.mails = append(s.box.mails, s.received)
	}
	return err
}

func (s *mailSession) Reset()        {}
func (s *mailSession) Logout() error { return nil }

func emailOutput(port, options string) string {
	return ` output { email { address => "127.0.0.1" port => ` + port + ` from => "Shop <shop@example.com>" ` + options + ` } }`
}

const fromJSON = "input { stdin { codec => json_lines } }"

func TestEmail(t *testing.T) {
	t.Parallel()
	dir, box := t.TempDir(), new(mailbox)
	_, port := box.serve(t, "127.0.0.1:0", certify(t, dir))
	clitest.Write(t, dir, "terms.txt", "terms")
	config := fromJSON + emailOutput(port, `to => "%{to}" bcc => "audit@example.com" subject => "For %{name}" body => "Dear\n%{name}" htmlbody => "<p>%{name}</p>"
		attachments => "terms.txt" use_tls => true ssl_certificate_authorities => "cert.pem" username => "shop" password => "s3cret"`)
	rows := joined([]string{
		`{"to":"Ann <ann@example.com>; later@example.com","name":"<b>é\r\nBcc: x@example.com"}`,
		`{"to":"ann@example.com, nobody@example.com"}`, `{"to":"ann"}`, `{}`,
	})
	result := clitest.Run(t, dir, rows, "-e", config)
	contains(t, result.Stderr, "no such user", `"ann" is not a list of mail addresses`, "no value for %{to}", "1 written, 0 dropped, 3 set aside")
	if len(box.all()) != 1 {
		t.Fatalf("%d mails arrived", len(box.all()))
	}
	m := box.all()[0]
	exactly(t, append(m.to, m.from, m.user, m.Header.Get("Bcc"), must(new(mime.WordDecoder).DecodeHeader(m.Header.Get("Subject")))),
		[]string{"ann@example.com", "later@example.com", "audit@example.com", "shop@example.com", "shop", "", "For <b>é Bcc: x@example.com"})
	contains(t, string(must(io.ReadAll(m.Body))), "multipart/alternative", "Dear\r\n<b>", "<p>&lt;b&gt;", `filename="terms.txt"`)

	result = clitest.Run(t, dir, rows, "-e", strings.Replace(config, "s3cret", "s3cret?", 1))
	if contains(t, result.Stderr, "535", "check from, username, password"); result.Status != 1 || strings.Contains(result.Stderr, "s3cret") {
		t.Errorf("status %d:\n%s", result.Status, result.Stderr)
	}
}

func TestEmailTemplate(t *testing.T) {
	t.Parallel()
	dir, box := t.TempDir(), new(mailbox)
	_, port := box.serve(t, "127.0.0.1:0", nil)
	clitest.Write(t, dir, "mail.mustache", "{{#items}}<li>{{name}} {{n}}</li>{{/items}}")
	result := clitest.Run(t, dir, `{"items":[{"name":"a&b","n":12345678901}]}`, "-e", fromJSON+emailOutput(port, `to => "a@example.com" template_file => "mail.mustache"`))
	if result.Status != 0 {
		t.Fatal(result.Stderr)
	}
	m := box.all()[0]
	contains(t, m.Header.Get("Content-Type")+string(must(io.ReadAll(m.Body))), "text/html", "<li>a&amp;b 12345678901</li>")
}

func TestEmailAcrossARestart(t *testing.T) {
	t.Parallel()
	box, rows := new(mailbox), numbered(0, 200)
	server, port := box.serve(t, "127.0.0.1:0", nil)
	sender := startPipe(t, t.TempDir(), emailOutput(port, `to => "a@example.com" subject => "%{message}"`))
	sender.feed(rows[:150])
	clitest.Await(t, "the first mails", func() bool { return len(box.all()) > 5 })
	server.Close()
	sender.feed(rows[150:])
	clitest.Await(t, "a retry", func() bool { return strings.Contains(sender.stderr.String(), "trying again") })
	box.serve(t, "127.0.0.1:"+port, nil)
	sender.finish()
	var subjects, ids []string
	for _, m := range box.all() {
		subjects, ids = append(subjects, m.Header.Get("Subject")), append(ids, m.Header.Get("Message-ID"))
	}
	if exactly(t, distinct(subjects), rows); len(distinct(ids)) != len(rows) {
		t.Errorf("%d mails have %d ids", len(rows), len(distinct(ids)))
	}
}
