package journal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	quickjson "github.com/go-json-experiment/json"
	quickjsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/ledger"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

const (
	manifestSuffix   = ".json"
	checkpointSuffix = ".ledger.json"
	numberDigits     = 12
	// usualOutputSize is what a manifest takes for one output, with its entry.
	usualOutputSize = 700
)

// These give the two a name each in a manifest.
type (
	ledgerPart  = ledger.Stored
	catalogPart = catalog.Stored
)

// manifest is one commit. A checkpoint has the same form: it holds
// the whole ledger and the pages as of a finished commit, and no staging.
type manifest struct {
	Format int    `json:"format"`
	Number int64  `json:"number"`
	ID     string `json:"id"`
	// Parent is the ID of the commit before. It tells a true manifest
	// from one that a paused writer made under a pruned number.
	Parent string    `json:"parent,omitempty"`
	Time   time.Time `json:"time"`
	ledgerPart
	catalogPart
	// SetAside are copies of corrupt outputs, which must be in place before Outputs replace those.
	SetAside []target.Staged `json:"setAside,omitempty"`
	Outputs  []target.Staged `json:"outputs,omitempty"`
	// Removals are files that an erasure takes out of the tree.
	Removals []target.Staged `json:"removals,omitempty"`
	// Fold asks for a checkpoint at once, so that what the commit has outdated is pruned.
	Fold bool `json:"fold,omitempty"`

	// size is as stored. A checkpoint that is loose holds its files as a manifest does, and weighs as much.
	size    int
	isLoose bool
}

func (m *manifest) stamp() catalog.Stamp {
	if m.Number == 0 {
		return catalog.Stamp{}
	}
	return catalog.Stamp{Commit: m.Number, Millis: m.Time.UnixMilli()}
}

func stateName(number int64, suffix string) string {
	return fmt.Sprintf("%0*d%s", numberDigits, number, suffix)
}

func (m *manifest) stagingName() string { return stateName(m.Number, "-"+m.ID) }

// encode writes to one buffer of about the right size, where json.Marshal would take three times the memory.
func (m *manifest) encode() ([]byte, error) {
	data := bytes.NewBuffer(make([]byte, 0, len(m.Entries)*usualOutputSize))
	err := quickjson.MarshalWrite(data, m, quickjsonv1.DefaultOptionsV1())
	return data.Bytes(), err
}

func decodeManifest(data []byte) (*manifest, error) {
	m := manifest{size: len(data)}
	if err := json.Unmarshal(data, &m); err != nil {
		var header struct{ Format int }
		if json.Unmarshal(data, &header) == nil && header.Format > stateFormat {
			err = checkFormat(header.Format)
		}
		return nil, err
	}
	if err := checkFormat(m.Format); err != nil {
		return nil, err
	}
	if m.ID == "" || strings.ContainsAny(m.ID, `/\.`) {
		return nil, fmt.Errorf("%q is not the ID of a commit", m.ID)
	}
	for _, file := range slices.Concat(m.SetAside, m.Outputs, m.Removals) {
		if !fs.ValidPath(file.Name) {
			return nil, fmt.Errorf("%q is not a path inside the output folder", file.Name)
		}
	}
	return &m, cmp.Or(m.catalogPart.Check(), m.ledgerPart.Check())
}

// folder is a listing of one topic's state.
type folder struct {
	files []stateFile
	// The highest numbers, or 0.
	manifest, checkpoint int64
}

type stateFile struct {
	number int64
	suffix string
}

func (f stateFile) name() string { return stateName(f.number, f.suffix) }

// isStaging is also true of the draft of a manifest.
func (f stateFile) isStaging() bool { return strings.Contains(f.suffix, "-") }

func parseFolder(names []string) (f folder) {
	for _, name := range names {
		number, err := strconv.ParseUint(name[:min(len(name), numberDigits)], 10, 63)
		if err != nil || len(name) <= numberDigits {
			continue
		}
		file := stateFile{int64(number), name[numberDigits:]}
		f.files = append(f.files, file)
		switch file.suffix {
		case manifestSuffix:
			f.manifest = max(f.manifest, file.number)
		case checkpointSuffix:
			f.checkpoint = max(f.checkpoint, file.number)
		}
	}
	return f
}
