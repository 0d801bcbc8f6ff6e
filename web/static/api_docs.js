SwaggerUIBundle({
  url: `${document.body.dataset.root}/openapi.json`,
  dom_id: "#api",
  deepLinking: true,
  validatorUrl: null, // the default is a site on the internet
});
