/**
 * The command's dealings with the operating system: signals, standard output and child processes.
 */
@NullMarked
package dev.firn.cli.internal.process;

import org.jspecify.annotations.NullMarked;
