package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/participants"
	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/progress"
	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/settings"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

func (a *app) copyCommand() *cobra.Command {
	var from restructure.CopyOptions
	var oldFile string
	command := &cobra.Command{
		Use:   "copy -o NEW [flags] OLD",
		Short: "Copy a tree into a new shape, or a part of it for a partner",
		Long: `Reads the tree OLD, which is never changed, and writes its rows to NEW under today's settings and flags.
A whole copy carries the ledger and the erasures, so that the service and the cleaner can go on in it. With a
selection or a list of participants it is an extract, which carries neither. Run it again to follow what has
changed. It ends by comparing the counts of both trees, and exits with 3 if a file of OLD is damaged.`,
		Example: `  radar-output-restructure copy -f parquet -o new out
  radar-output-restructure copy --participants people.csv --to 2024-03-06 -o partner out`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("copy takes one tree to read, as in 'copy -o NEW OLD'")
			}
			return nil
		},
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		return a.withSettings(func(ctx context.Context) error { return a.copy(ctx, from, args[0], oldFile) })(command, nil)
	}
	a.addSelectionFlags(command, &from.Selection)
	a.addListFlags(command, underPseudonyms)
	command.Flags().StringVar(&oldFile, "old-config-file", "", "settings `file` of OLD, if its storage, paths.state or template is not today's")
	a.addRunFlags(command.Flags(), pollingFlags, "nameservice input-format redis")
	return command
}

func (a *app) copy(ctx context.Context, from restructure.CopyOptions, old, oldFile string) (err error) {
	from.Pseudonyms, err = a.selectUnderPseudonyms(&from.Selection)
	if err != nil {
		return err
	}
	layout, err := a.newLayout()
	if err != nil {
		return err
	}
	options := a.shapeOptions(layout)
	options.Target, err = a.openTarget()
	if err != nil {
		return err
	}
	from.From, err = a.openOldTree(old, oldFile)
	if err != nil {
		return err
	}
	if err := participants.CheckSpelling(ctx, from.From, from.Selection.Users); err != nil {
		return err
	}
	var counts []restructure.CopyCounts
	err = a.watchAlone(ctx, progress.Copy, func(ctx context.Context) (err error) {
		counts, err = restructure.Copy(ctx, options, from)
		return err
	})
	return errors.Join(err, a.printCounts(counts))
}

// openOldTree opens what -o OLD would name. Today's paths.state is the copy's.
func (a *app) openOldTree(old, oldFile string) (_ tree.Tree, err error) {
	defer func(today *settings.Settings) { a.settings = today }(a.settings)
	input := a.input.WithOutput(old)
	input.File = cmp.Or(oldFile, input.File)
	a.settings, err = settings.Load(input)
	if err != nil {
		return tree.Tree{}, err
	}
	if oldFile == "" {
		a.settings.Paths.State = ""
	}
	if a.checkLocalTree() != nil {
		return tree.Tree{}, fmt.Errorf("there is no tree at %s (the copy goes after -o)", old)
	}
	opened, err := a.openTree(a.flags.buckets)
	opened.TemplateIsGuess = oldFile == ""
	return opened, err
}

func (a *app) printCounts(all []restructure.CopyCounts) error {
	if len(all) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "topic\told rows\tleft out\tduplicates\tnew rows\tcounts")
	for _, c := range all {
		verdict := "differ"
		if c.Agree() {
			verdict = "agree"
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%s\n", progress.Printable(c.Topic), c.Old, c.LeftOut, c.Duplicates, c.New, verdict)
	}
	return table.Flush()
}
