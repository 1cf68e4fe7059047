"""What uses neighbouring pixels: the noise of an image, denoising, demosaicing and a scene's own map."""
