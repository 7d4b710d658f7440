/** Files and standard input as logs of lines. */
@NullMarked
package dev.firn.events.internal.file;

import org.jspecify.annotations.NullMarked;
