//go:build unix

package acceptance

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/binary"
)

func readText(t *testing.T, name string) string {
	text, err := os.ReadFile("../../../" + name)
	must(t, err)
	return string(text)
}

func allCode(t *testing.T) string {
	return strings.Join(slices.Collect(maps.Values(binary.Code(t, module))), "\n")
}

// assertAllIn wants whatever the pattern's group finds in one text to be in the other.
func assertAllIn(t *testing.T, pattern, from, in string) {
	t.Helper()
	matches := regexp.MustCompile(pattern).FindAllStringSubmatch(from, -1)
	equal(t, "enough was found", len(matches) > 5, true)
	for _, match := range matches {
		if !strings.Contains(in, match[1]) {
			t.Errorf("%q is missing", match[1])
		}
	}
}

func TestTheManualExplainsEachMetricAndAlert(t *testing.T) {
	assertAllIn(t, `"radar_output_(\w+)"`, allCode(t), readText(t, "docs/operations.md"))
	assertAllIn(t, `alert: (\w+)`, readText(t, "deploy/kubernetes/alerts.yaml"), readText(t, "docs/jobs.md"))
}

func TestTheManualQuotesOnlyMessagesThatExist(t *testing.T) {
	_, messages, _ := strings.Cut(readText(t, "docs/operations.md"), "## Messages")
	assertAllIn(t, "(?m)^\\| `([^`]+)`", messages, allCode(t)+"no space left on device")
}
