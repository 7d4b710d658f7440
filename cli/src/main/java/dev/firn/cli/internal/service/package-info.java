/** The HTTP side of a running pipeline: health, status, metrics, settings and a catalog. */
@NullMarked
package dev.firn.cli.internal.service;

import org.jspecify.annotations.NullMarked;
