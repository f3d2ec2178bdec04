package hub_test

import (
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestUploadedRejectsFileIsRefused(t *testing.T) {
	t.Parallel()
	h := serve(t)
	clitest.Write(t, h.dir, "in.csv", "id,ssn\n1,111\n2,222,x\n3,333\n")
	clitest.Run(t, h.dir, "", "import", "in.csv", "--to", "-", "--drop", "ssn", "--rejects", "rejects.jsonl")
	rejects := clitest.Read(t, h.dir, "rejects.jsonl")
	for name, text := range map[string]string{"rejects.jsonl": rejects, "rejects.jsonl.gz": clitest.Gzip(rejects)} {
		upload := h.upload(name, text)
		for _, action := range []string{"/preview", "/import"} {
			reply := h.do("POST "+upload+action, `{"table":"t"}`)
			if reply.status < 400 || !strings.Contains(reply.body, name+": it is a rejects file") {
				t.Errorf("%s of %s: expected a refusal, got %d %s", action, name, reply.status, reply.body)
			}
		}
	}
}
