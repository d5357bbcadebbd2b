package cmd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/participants"
	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/progress"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

func (a *app) auditCommand() *cobra.Command {
	var options restructure.AuditOptions
	var accept bool
	var sample, as string
	command := &cobra.Command{
		Use:   "audit [flags] [INPUT...]",
		Short: "Hold the tree against its catalog, without source files",
		Long: `Reads every output, and names each that is lost, changed, unreadable or unknown to the catalog. It exits
with 3 for any but the last, and fails if there is no tree or no catalog to hold it against. Inputs are
optional: they only tell better which source files remain.`,
		Example: `  radar-output-restructure audit -o out
  radar-output-restructure audit -F restructure.yml --sample 5%
  radar-output-restructure audit -o out --accept`,
		RunE: a.withSettings(func(ctx context.Context) (err error) {
			options.Sample, err = parseSample(sample, accept)
			if err != nil {
				return err
			}
			describe := faultForms[strings.ToLower(as)]
			if describe == nil {
				return tree.Usagef("--as %q is not text or json", as)
			}
			if _, err := a.selectListed(&options.Selection); err != nil {
				return err
			}
			options.Tree, err = a.openTree(a.flags.buckets)
			if err != nil {
				return err
			}
			if err := participants.CheckSpelling(ctx, options.Tree, options.Selection.Users); err != nil {
				return err
			}
			return a.audit(ctx, options, accept, describe)
		}),
	}
	a.addSelectionFlags(command, &options.Selection)
	command.Flags().StringVar(&a.flags.participants, "participants", "", participantsUsage)
	command.Flags().BoolVar(&options.Quick, "quick", false, "compare only names and sizes")
	command.Flags().StringVar(&sample, "sample", "", "as --quick, and read this `share` of the outputs, such as 5%: another part each time")
	command.Flags().BoolVar(&accept, "accept", false, "take unknown and changed outputs into the catalog as they are, and lost ones out")
	command.Flags().StringVar(&as, "as", "text", "`form` of the line for each fault: text or json")
	command.Flags().String("redis", "", "`URI` of the service's Redis, for --accept to take turns with it")
	return command
}

func parseSample(text string, accept bool) (float64, error) {
	if text == "" {
		return 0, nil
	}
	if accept {
		return 0, usageError{errors.New("--accept takes in all that is selected, and cannot be combined with --sample")}
	}
	number, isPercentage := strings.CutSuffix(text, "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if inRange := percent > 0 && percent <= 100; err != nil || !isPercentage || !inRange {
		return 0, usageError{fmt.Errorf("--sample is %q, and must be a share above 0%% and up to 100%%, such as 5%%", text)}
	}
	return percent / 100, nil
}

func (a *app) audit(ctx context.Context, options restructure.AuditOptions, accept bool, describe func(restructure.OutputFault) string) (err error) {
	counts, accepted := map[tree.Fault]int{}, 0
	options.Log, options.Observe = a.log, a.observe
	options.Report = func(fault restructure.OutputFault) {
		if fault.Accepted {
			accepted++
		} else {
			counts[fault.Fault]++
		}
		// A tree that is taken in whole would give a line for each file.
		if !fault.Accepted || fault.Fault != tree.Unknown {
			fmt.Fprintln(a.stdout, describe(fault))
		}
	}
	work := restructure.Accept
	if accept {
		options.Registry, err = a.openRegistry()
	} else {
		work, options.Remains = restructure.Audit, a.remainingSources(ctx)
	}
	if err != nil {
		return err
	}
	err = a.watchAlone(ctx, progress.Audit, func(ctx context.Context) error { return work(ctx, options) })
	switch {
	case err != nil && !errors.Is(err, tree.ErrDamaged):
		return err
	case counts[tree.Erased] > 0:
		return errors.Join(fmt.Errorf("%w: %d outputs have erased rows again: run that erase once more", errDamaged, counts[tree.Erased]), err)
	case accept && counts[tree.Unreadable] > 0:
		return errors.Join(fmt.Errorf("%w: %d outputs cannot be read, and were passed over: restore them, or move them out of the tree", errDamaged, counts[tree.Unreadable]), err)
	case counts[tree.Lost]+counts[tree.Changed]+counts[tree.Unreadable] > 0:
		return errors.Join(fmt.Errorf("%w: of the outputs, %d are lost, %d changed and %d unreadable. Restore them, or take them as they are with --accept",
			errDamaged, counts[tree.Lost], counts[tree.Changed], counts[tree.Unreadable]), err)
	case err != nil:
		return err
	case counts[tree.Unknown] > 0:
		a.log.Warn("the catalog's outputs are as it says, and others have been put beside them: remove any that are copies, and audit --accept enters the rest", "outputs", counts[tree.Unknown])
	case accept:
		a.log.Info("the catalog says what the tree holds", "accepted", accepted)
	case a.tally.Read() > 0:
		a.log.Info("the outputs are as the catalog says")
	}
	return nil
}

// remainingSources lists the inputs, at the first question. It is nil if there are none.
func (a *app) remainingSources(ctx context.Context) func(path string) bool {
	if len(a.settings.Paths.Inputs) == 0 {
		return nil
	}
	list := sync.OnceValue(func() map[string]bool {
		paths, err := a.listSources(ctx)
		if err != nil {
			a.log.Warn("cannot list the inputs: the source files that remain are taken from the last run", "error", err)
		}
		return paths
	})
	return func(path string) bool { return list() == nil || list()[path] }
}

func (a *app) listSources(ctx context.Context) (map[string]bool, error) {
	from, err := a.openSource()
	if err != nil {
		return nil, err
	}
	paths := map[string]bool{}
	for _, input := range a.settings.Paths.Inputs {
		root, err := from.Resolve(input)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		for object, err := range from.List(ctx, root) {
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			paths[object.Path] = true
		}
	}
	return paths, nil
}

var adviceOnSources = map[restructure.Sources]string{
	restructure.AllSources:  "all of its source files were there when last listed, so verify --repair can restore it",
	restructure.SomeSources: "some of its source files may remain, and verify --repair restores only their rows",
	restructure.NoSources:   "none of its source files remain",
}

var faultForms = map[string]func(restructure.OutputFault) string{"text": faultInText, "json": faultInJSON}

func faultInText(fault restructure.OutputFault) string {
	text := fmt.Sprintf("%s: %s", fault.Fault, cmp.Or(fault.Path.String(), "rows of "+fault.Topic))
	if fault.Cause != nil {
		text += ": " + fault.Cause.Error()
	}
	if fault.Accepted {
		text += "; accepted"
	} else if advice := adviceOnSources[fault.Sources]; advice != "" && fault.Fault != tree.Unknown {
		text += "; " + advice
	}
	return progress.Printable(text)
}

func faultInJSON(fault restructure.OutputFault) string {
	line := struct {
		Fault tree.Fault `json:"fault"`
		Topic string     `json:"topic"`
		target.Path
		Cause    string              `json:"cause,omitempty"`
		Sources  restructure.Sources `json:"sources,omitempty"`
		Accepted bool                `json:"accepted"`
	}{Fault: fault.Fault, Topic: fault.Topic, Path: fault.Path, Sources: fault.Sources, Accepted: fault.Accepted}
	if fault.Cause != nil {
		line.Cause = fault.Cause.Error()
	}
	text, _ := json.Marshal(line) // which has only text
	return string(text)
}
