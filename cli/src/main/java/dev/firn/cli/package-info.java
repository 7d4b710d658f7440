/** The {@code firn} command. */
@NullMarked
package dev.firn.cli;

import org.jspecify.annotations.NullMarked;
