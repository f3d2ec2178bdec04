package libraries

import (
	"fmt"
	"testing"

	"github.com/ua-parser/uap-go/uaparser"

	"datastash/internal/transform/useragent"
)

func BenchmarkUserAgent(b *testing.B) {
	ours, err := useragent.Default()
	requireNoError(b, err)
	library, err := uaparser.New()
	requireNoError(b, err)
	// Each call parses a new header, so that the library's cache does not answer.
	generateHeader := func(count *int) string {
		*count++
		return fmt.Sprintf("Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.%d.0 Safari/537.36", *count)
	}
	var ourCount, libraryCount int
	compareResults(b, func() [5]string {
		agent := ours.Parse(generateHeader(&ourCount))
		return [5]string{agent.Browser.Name, agent.Browser.Patch, agent.System.Name, agent.System.Major, agent.Device}
	}, func() [5]string {
		client := library.Parse(generateHeader(&libraryCount))
		return [5]string{client.UserAgent.Family, client.UserAgent.Patch, client.Os.Family, client.Os.Major, client.Device.Family}
	})
}
