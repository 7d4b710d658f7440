/** Connects the factories of {@code Lake} to the embedded and the remote lakes. */
@NullMarked
package dev.firn.catalog.internal.opener;

import org.jspecify.annotations.NullMarked;
