/** DESCRIBE. */
@NullMarked
package dev.firn.cli.internal.command;

import org.jspecify.annotations.NullMarked;
