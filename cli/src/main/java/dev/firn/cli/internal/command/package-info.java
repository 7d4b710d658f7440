/** One class for each subcommand of {@code firn}, and what they share. */
@NullMarked
package dev.firn.cli.internal.command;

import org.jspecify.annotations.NullMarked;
