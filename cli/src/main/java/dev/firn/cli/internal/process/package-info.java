/** DESCRIBE. */
@NullMarked
package dev.firn.cli.internal.process;

import org.jspecify.annotations.NullMarked;
