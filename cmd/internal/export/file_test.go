package export

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

func TestAFileIsWholeOrAsItWas(t *testing.T) {
	for outcome, want := range map[error]string{nil: "new", tree.ErrDamaged: "new", errDisk: "old"} {
		folder := t.TempDir()
		name, link := filepath.Join(folder, "out.csv"), filepath.Join(folder, "link.csv")
		if err := errors.Join(os.WriteFile(name, []byte("old"), 0o600), os.Symlink(name, link)); err != nil {
			t.Fatal(err)
		}
		err := ToFile("--file", link, func(out io.Writer) error {
			_, err := io.WriteString(out, "new")
			if meanwhile, _ := os.ReadFile(name); string(meanwhile) != "old" || err != nil {
				t.Errorf("while it is written, the file holds %q: %v", meanwhile, err)
			}
			return outcome
		})
		got, _ := os.ReadFile(name)
		entries, _ := os.ReadDir(folder)
		if info, _ := os.Stat(name); string(got) != want || !errors.Is(err, outcome) || len(entries) != 2 || info.Mode().Perm() != 0o600 {
			t.Errorf("%v leaves %q (%v) among %v, and gives %v", outcome, got, info.Mode(), entries, err)
		}
	}
}
